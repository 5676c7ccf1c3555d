"""From a finished search to a complete results folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from analysis import Results
from analysis.format import Folder, without_nan
from analysis.report import score_warnings
from gpu_core import InputError
from sweeps.search.phases import SearchResult
from sweeps.spec.plan import Plan
from sweeps.spec.yaml_text import parse
from sweeps.storage.audit import audit
from sweeps.storage.condition_winners import write_condition_winners
from sweeps.storage.tables import Tally, write_tables
from sweeps.storage.winners import Winners, group_entry


def write_results(winners: Winners, searches: Sequence[SearchResult], opening: dict[str, Any]) -> dict[str, Any]:
    """Write the outputs, and return the summary, which is written last. A file that would not change is left alone.

    Raises AuditError, before anything is written, where the winners were not trained on what the user's class does.
    """
    folder = winners.folder
    plan = winners.plan
    # Where each environment has a winner of its own, the sweep's winner gives none of them a policy.
    is_grouped_by_env = len(plan.environments) > 1 and "env" in plan.sweep.group_by
    for searched in searches:
        for field in searched.fields[1:] if is_grouped_by_env else searched.fields:
            winners.choose(field)
    audits = audit(plan.environments, winners.saved)

    tally = write_tables(folder, plan, searches, winners.store)
    environments = [entry | audited for entry, audited in zip(opening["environments"], audits, strict=True)]
    for index, tested in winners.tested.items():  # whose horizon may have grown
        environments[index]["test"] = tested.environment.described()
    if plan.sweep.conditions:
        answer = write_condition_winners(winners, searches, environments)
    else:
        answer = _write_winners(winners, searches[0], environments, is_grouped_by_env)
    settings = len(np.unique(np.concatenate([searched.ranked.ids for searched in searches])))
    summary = without_nan(opening | {"complete": True, "settings": settings} | _counts(tally) | answer)
    _write_sweep_file(folder, plan)
    reviewed = {}
    if is_grouped_by_env:
        reviewed = _write_own_winners(winners, searches[0], Results(folder.path, summary))
    else:
        for searched in searches:
            if searched.best:
                reviewed |= dict.fromkeys(plan.indices_of(searched.environments), searched)
    for index, winner in reviewed.items():
        facts, warnings = winners.review(winner, index)
        summary["environments"][index] |= facts
        summary["warnings"] += warnings
    summary["warnings"] += score_warnings(Results(folder.path, summary))
    folder.write_summary(summary)
    return summary


def _counts(tally: Tally) -> dict[str, Any]:
    counts = {
        "agents": tally.agents,
        "search_agents": tally.search_agents,
        "agents_diverged": tally.diverged,
        "overflows": sorted(tally.overflows),
        "agents_cut": tally.cut,
        "total_steps": tally.steps,
    }
    if tally.watched:
        counts |= {"agents_unstable": tally.unstable, "agents_to_stabilise": tally.watched}
    return counts


def _write_winners(
    winners: Winners, searched: SearchResult, environments: list[dict[str, Any]], is_grouped_by_env: bool
) -> dict[str, Any]:
    """Save the policies of the sweep's and the groups' winners. Returns what the summary says of the answer."""
    groups = []
    for place, (group, own, difference) in enumerate(searched.groups):
        groups.append(group_entry(group.label, own, winners.write(own, place, group.label), difference))
    if searched.scales:
        pairs = zip(environments, searched.scales, strict=True)
        environments = [entry | {"scale": list(scale)} for entry, scale in pairs]
    return {
        "environments": environments,
        "best": winners.describe(searched) if is_grouped_by_env else winners.write(searched),
        "groups": groups,
        "finalists": searched.finalists,
        "ties": searched.ties,
    }


def _write_own_winners(winners: Winners, searched: SearchResult, results: Results) -> dict[int, SearchResult]:
    """Save each environment's own winner as that environment's policy. Gives those winners, by environment."""
    written = {}
    for (group, own, _), described in zip(searched.groups, results.summary["groups"], strict=True):
        assert group.environment is not None
        if own.best and described["best"] == results.winner(results.environments[group.environment]):
            winners.write(own, label=group.label)
            written[group.environment] = own
    return written


def withdraw_results(folder: Folder, plan: Plan, opening: dict[str, Any], failure: str) -> None:
    """Leave nothing that ranks the settings or names a winner, even from an earlier run, after a failed audit."""
    folder.write_summary(without_nan(opening) | {"audit_failure": failure})
    folder.remove_derived_files(keep=plan.document.path)
    folder.remove_rankings()


def _write_sweep_file(folder: Folder, plan: Plan) -> None:
    """Write a copy of the sweep that runs from where it lies. One that was itself the input is never replaced."""
    document = plan.document
    source = document.path.resolve() if document.path else None
    is_input = source == folder.sweep_file.resolve()
    if (is_input and document.text) or source == folder.resolved_sweep_file.resolve():
        return
    values = document.with_references(plan.sweep.written())
    text = document.text
    # A base_dir that is a variable's value is kept as it was written.
    if "base_dir" not in values and (plan.sweep.reads_files or "base_dir" in document.values):
        base = {"base_dir": _path_from(folder.path, document.folder)}
        values |= base
        if text:
            text = _with_lines(text, base, document.written | base)
    folder.write_sweep_file(text or yaml.safe_dump(values, sort_keys=False), beside=is_input)


def _path_from(origin: Path, target: Path) -> str:
    """Return the target's path: a relative one where both lie in the project, which may then be moved or renamed."""
    origin, target = origin.resolve(), target.resolve()
    in_project = origin.is_relative_to(target) or (
        origin.is_relative_to(Path.cwd()) and target.is_relative_to(Path.cwd())
    )
    return Path(os.path.relpath(target, origin) if in_project else target).as_posix()


def _with_lines(text: str, added: dict[str, Any], expected: dict[str, Any]) -> str | None:
    """Return the file with its comments, and more keys at its end; or None where that would not parse, as in JSON."""
    longer = f"{text.rstrip()}\n{yaml.safe_dump(added)}"
    try:
        return longer if parse(longer, "the sweep")[0] == expected else None
    except InputError:
        return None
