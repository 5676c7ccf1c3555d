"""The best policy beside the optimal one and the baselines, state by state."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from analysis.errors import ResultsError
from analysis.format import BEST_POLICY_TABLE, Folder
from analysis.report.page import Cells
from analysis.results import Results
from analysis.reviews import reviewed_own_winner
from analysis.verdict import title_prefix
from analysis.wording import counted, number


def _share(value: float) -> str:
    """Write a share as a percentage, which is never rounded to all or to none."""
    return f"{min(max(value, 0.001), 0.999):.1%}" if 1e-9 < value < 1 - 1e-9 else f"{value:.0%}"


def _sentences(facts: Mapping[str, Any], visits: str) -> list[str]:
    """Say how the best policy agrees with the others. `visits` is what the shares are weighted by."""
    sentences = []
    if optimal := facts.get("agreement"):
        sentences += [
            f"The winner's best policy takes an optimal action in {_share(optimal['states'])} of the "
            f"{counted(facts['states'], 'state')} that can be reached, or {_share(optimal['visits'])} weighted by "
            f"its {visits}.",
            f"It never visits {facts['never_visited']:,} of them." if facts["never_visited"] else "It visits them all.",
        ]
        if facts["never_trained"]:
            sentences.append(f"Training never changed the values of {counted(facts['never_trained'], 'state')}.")
    for name, agreement in facts["baseline_agreement"].items():
        extent = f"on {_share(agreement['visits'])} of a sample of that baseline's steps"
        if "states" in agreement:
            extent = (
                f"in {_share(agreement['states'])} of the states, or {_share(agreement['visits'])} weighted by {visits}"
            )
        sentences.append(f"{'It' if sentences else 'The best policy'} agrees with {name} {extent}.")
    return sentences


def policy_table(results: Results, index: int) -> list[Cells]:
    """Return an environment's table. There is none in an older folder, or with no other policy to compare."""
    environment = results.summary["environments"][index]
    path = Folder(results.folder).compared_states(index)
    if not reviewed_own_winner(results, index) or "policy" not in environment:
        return []
    facts = environment["policy"]
    # A folder from before `visits_counted_for` was recorded has visits that are discounted by eval_gamma.
    is_discounted = environment["eval_gamma"] < 1 and "visits_counted_for" not in facts
    sentences = _sentences(facts, "discounted visits" if is_discounted else "visits")
    if not sentences:
        return []
    if steps := facts.get("visits_counted_for"):
        sentences.append(f"Visits are counted over an episode's first {counted(steps, 'step')}.")
    try:
        source = results.source(path)
        stored = json.loads(source.read_bytes() if isinstance(source, Path) else source.read())
    except OSError as error:
        raise ResultsError(f"{path} is missing. Run the sweep again to restore it.") from error
    if stored["count"]:
        place = Folder(Path()).winner_policy(index, len(results.environments)).as_posix()
        sentences.append("The most frequent differences come first.")
        if stored["count"] > len(stored["data"]):
            sentences.append(f"All {stored['count']:,} rows are in {place}/{BEST_POLICY_TABLE}.")
    rows = [[number(cell, 3) if isinstance(cell, float) else str(cell) for cell in row] for row in stored["data"]]
    prefix = title_prefix(results, environment["name"])
    header = [
        "discounted visits" if is_discounted and name == "visits an episode" else name for name in stored["columns"]
    ]
    return [Cells(prefix + " ".join(sentences), header, rows)]
