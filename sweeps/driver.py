"""The one loop: ask the search, subtract the folder, train the rest, write."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

import analysis
from analysis import Results
from gpu_core.domains import Array
from sweeps import outputs
from sweeps.executors import Executor, Placement, open_executor
from sweeps.folder import choose_folder, claim
from sweeps.packing import Pack
from sweeps.plan import Plan, make_plan
from sweeps.search.phases import Outcome, Request, search
from sweeps.spec.document import SweepSource
from sweeps.store import Store
from sweeps.summary import opening_summary, write_summary
from sweeps.terminal import Terminal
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
    quiet: bool = False,
) -> Results:
    """Run a sweep, given as a path, a bundled example's name or a dict. The options are those of `qsweep run`.

    Raises `gpu_core.InputError`, a `ValueError`, for bad input.
    """
    placement = Placement(device, executor, pack_size)
    uri = resolve_uri(tracking_uri) if track else None
    return run_plan(make_plan(sweep), out, placement, uri, Terminal(quiet))


def run_plan(plan: Plan, out: str | Path | None, placement: Placement, uri: str | None, terminal: Terminal) -> Results:
    folder = choose_folder(plan, out)
    with closing(open_executor(placement, plan.environments)) as executor, claim(folder, plan):
        terminal.plan(plan, f"{executor.device}, {executor.hardware}")
        summary = opening_summary(plan, executor)
        # An earlier sweep's outputs stay whole until this one's are ready.
        if not (folder / "summary.json").exists():
            write_summary(folder, summary)
        with Tracker(uri, folder, summary) as tracker:
            with terminal.progress(plan.agents) as advance:
                rounds = Rounds(plan, Store(folder), executor, advance)
                outcome = search(plan, rounds.evaluate)
            summary |= {"agents_trained": rounds.agents_trained, "train_seconds": rounds.seconds}
            write_summary(folder, summary)
            summary |= _write_outputs(folder, plan, outcome, rounds.store)
            write_summary(folder, summary)
            tracker.send("runs")
            terminal.results(analysis.load(folder))
            write_summary(folder, summary | {"mlflow_run_id": tracker.run_id()})
            tracker.send("files")
        terminal.tracked(tracker.links, tracker.problem, folder)
    return analysis.load(folder)


class Rounds:
    """Answers the search's requests."""

    def __init__(self, plan: Plan, store: Store, executor: Executor, advance: Any) -> None:
        self.plan, self.store, self.executor, self.advance = plan, store, executor, advance
        self.agents_trained, self.seconds = 0, 0.0

    def evaluate(self, request: Request, names: tuple[str, ...]) -> list[dict[str, Array]]:
        environments = range(len(self.plan.environments))
        wanted = [Pack(index, request.phase, request.settings, range(request.seeds)) for index in environments]
        missing = [pack for each in wanted for pack in self.store.missing(each)]
        self.advance(sum(each.agents for each in wanted) - sum(each.agents for each in missing))
        started = time.perf_counter()
        for pack, result in self.executor.run(missing, self.advance):
            self.store.add(pack, result)
            self.agents_trained += pack.agents
        self.seconds += time.perf_counter() - started
        return [self.store.agents(each, names) for each in wanted]


def _write_outputs(folder: Path, plan: Plan, outcome: Outcome, store: Store) -> dict[str, Any]:
    tally = outputs.write_agents(folder / "agents.parquet", plan, outcome, store)
    outputs.write_curves(folder / "curves.parquet", plan, outcome, store)
    top = outputs.write_settings(folder / "settings.parquet", outcome, tally).iloc[0]
    mean = float(top[plan.sweep.metric])
    best = {"setting": top.setting, "parameters": outcome.ranked.parameters(0), "mean": mean, "search_mean": mean}
    best |= {"low": float(top.low), "high": float(top.high)}
    return {"complete": True, "agents": tally.agents, "total_steps": tally.steps, "best": best}
