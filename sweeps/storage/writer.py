"""From a finished search to a complete results folder."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from analysis import Results
from analysis.report.single import PICTURES, Report
from analysis.results import winner_file
from analysis.score_warnings import diagnose_scores
from gpu_core.validation import Array
from sweeps.execution.packing import Pack
from sweeps.paths import replacing, write_text
from sweeps.search.phases import SearchResult
from sweeps.spec.plan import Plan
from sweeps.spec.plan_warnings import diagnose_winner
from sweeps.storage import policy_files, tables
from sweeps.storage.pack_store import PackStore
from sweeps.storage.summary import without_nan, write_summary


def write_results(
    folder: Path,
    plan: Plan,
    searched: SearchResult,
    store: PackStore,
    winners: list[dict[str, Array]],
    opening: dict[str, Any],
) -> dict[str, Any]:
    """Returns the summary. Until the last write it says that the folder is not complete."""
    write_summary(folder, opening)
    tally = tables.write_agents(folder / "agents.parquet", plan, searched, store)
    tables.write_curves(folder / "curves.parquet", plan, searched, store)
    tables.write_settings(folder / "settings.parquet", searched, tally)
    summary = without_nan(
        opening
        | {
            "complete": True,
            "settings": len(searched.ranked),
            "agents": tally.agents,
            "search_agents": sum(int(frame.seeds.sum()) for frame in tally.settings),
            "agents_diverged": tally.diverged,
            "agents_cut": tally.cut,
            "total_steps": tally.steps,
            "best": searched.best,
            "finalists": searched.finalists,
            "ties": searched.ties,
        }
    )
    for described, scale in zip(summary["environments"], searched.scales or (), strict=False):
        described["scale"] = list(scale)
    write_text(folder / "sweep.yaml", plan.document.text or yaml.safe_dump(summary["sweep"], sort_keys=False))
    _remove_stale(folder)
    headline = searched.headline
    for index, winner in enumerate(winners):
        with replacing(winner_file(folder, index)) as file:
            np.savez(file, key=winner["key"], q=winner["q"])
        agents = store.agents(
            Pack(index, headline.phase, headline.settings, range(headline.seeds)), ["reward_per_step"]
        )
        parameters = summary["best"]["parameters"]
        place = folder / "winner" / (f"env{index + 1}" * (len(winners) > 1))
        policy_files.save_policy(place, plan.environments[index].table, winner["q"][0], parameters["tie_break"])
        summary["warnings"] += diagnose_winner(
            plan.environments[index], parameters, agents["reward_per_step"], winner["q"]
        )
    summary["warnings"] += diagnose_scores(Results(folder, summary))
    write_summary(folder, summary)
    return summary


def _remove_stale(folder: Path) -> None:
    """What an earlier run wrote and this one may not. Files that the user has put beside them stay."""
    (folder / "report.html").unlink(missing_ok=True)
    written = dict.fromkeys([*folder.glob("winner/env*/"), folder / "winner"], policy_files.FILES)
    for place, names in (written | {folder / "figures": tuple(f"{name}.png" for name in PICTURES)}).items():
        for name in names:
            (place / name).unlink(missing_ok=True)
        with suppress(OSError):
            place.rmdir()


def write_report(results: Results, pictures: bool) -> None:
    """report.html. `pictures` adds its main figures as PNG, for MLflow; they take longer than the page."""
    report = Report(results)
    write_text(results.folder / "report.html", report.html())
    if not pictures:
        return
    from analysis.figures.pictures import save_picture

    (results.folder / "figures").mkdir(exist_ok=True)
    with warnings.catch_warnings(action="ignore"):  # of letters that Matplotlib's font lacks
        for name, panels in report.pictures().items():
            with replacing(results.folder / "figures" / f"{name}.png") as file:
                save_picture(panels, file)
