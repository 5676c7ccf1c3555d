"""The one loop: ask the search, subtract the folder, train the rest, write."""

from contextlib import closing
from pathlib import Path
from typing import Any

import analysis
from analysis import Results
from sweeps.cli.terminal import Terminal
from sweeps.execution import Executor, Placement, open_executor
from sweeps.paths import in_ray_job
from sweeps.rounds import Rounds
from sweeps.search.phases import search
from sweeps.spec.document import SweepSource
from sweeps.spec.plan import Plan, make_plan
from sweeps.storage.lock import choose_folder, claim
from sweeps.storage.pack_store import PackStore
from sweeps.storage.summary import earlier_run_id, opening_summary, write_summary
from sweeps.storage.writer import write_report, write_results
from sweeps.tracking.addresses import resolve_uri
from sweeps.tracking.tracker import Tracker


def run(
    sweep: SweepSource,
    *,
    out: str | Path | None = None,
    device: str = "auto",
    executor: str = "auto",
    tracking_uri: str | None = None,
    track: bool = True,
    pack_size: int | None = None,
    gpus_per_trial: float | None = None,
    max_concurrent: int | None = None,
    quiet: bool = False,
) -> Results:
    """Run a sweep, given as a path, a bundled example's name or a dict. The options are those of `qsweep run`.

    Raises `gpu_core.InputError`, a `ValueError`, for bad input.
    """
    placement = Placement(device, executor, pack_size, gpus_per_trial, max_concurrent)
    uri = resolve_uri(tracking_uri) if track else None
    return run_plan(make_plan(sweep), out, placement, uri, Terminal(quiet))


def run_plan(plan: Plan, out: str | Path | None, placement: Placement, uri: str | None, terminal: Terminal) -> Results:
    folder = choose_folder(plan, out)
    with closing(open_executor(placement, plan.environments)) as executor, claim(folder, plan):
        terminal.plan(plan, f"{executor.device}, {executor.hardware}{executor.remark}")
        if in_ray_job() and folder.resolve().is_relative_to(Path.cwd()) and "runtime_resources" in Path.cwd().parts:
            terminal.line(
                "Warning", f"{folder} is in the job's working folder, which Ray deletes. Give an absolute --out."
            )
        summary = opening_summary(plan, executor)
        summary["mlflow_run_id"] = earlier_run_id(folder, summary["sweep"])
        # An earlier sweep's outputs stay whole until this one's are ready.
        if not (folder / "summary.json").exists():
            write_summary(folder, summary)
        with Tracker(uri, folder, summary) as tracker:
            terminal.lap("starting")
            summary = _train_and_write(plan, folder, summary, executor, tracker, terminal)
            tracker.send("runs")
            terminal.results(results := analysis.load(folder))
            write_report(results, pictures=uri is not None)
            terminal.line("Report", str(results.folder / "report.html"))
            terminal.lap("report")
            write_summary(folder, summary | {"mlflow_run_id": tracker.run_id() or summary["mlflow_run_id"]})
            tracker.send("files")
        terminal.tracked(tracker.links, tracker.problem, folder, uri)
        if uri:
            terminal.lap("MLflow")
    terminal.laps()
    return analysis.load(folder)


def _train_and_write(
    plan: Plan, folder: Path, summary: dict[str, Any], executor: Executor, tracker: Tracker, terminal: Terminal
) -> dict[str, Any]:
    store, done = PackStore(folder), 0.0
    for path in store.damaged:
        terminal.line("Warning", f"{path} is damaged, so its agents are trained again.")
        path.unlink()

    def advance(agents: float) -> None:
        nonlocal done
        done += agents
        show(agents)
        tracker.progress(done / plan.agents, rounds.best)

    with terminal.progress(plan.agents) as show:
        rounds = Rounds(plan, store, executor, advance)
        searched = search(plan, rounds.evaluate)
        winners = rounds.winner_tables(searched, folder)
    terminal.lap("training")
    trained = {"agents_trained": rounds.agents_trained, "train_seconds": rounds.seconds}
    summary = write_results(folder, plan, searched, store, winners, summary | trained)
    terminal.lap("writing")
    return summary
