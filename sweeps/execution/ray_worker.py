"""What runs in Ray's worker processes."""

import time
from typing import Any

import ray
from ray import tune

from gpu_core import InputError
from gpu_core.engine import (
    COMPILATION,
    CORE_VERSION,
    LEARNER_VERSION,
    NETWORK_VERSION,
    SIMULATOR_VERSION,
    VERSION,
    open_device,
)
from sweeps.execution.pack_run import Order, PackRun, Report
from sweeps.execution.pack_runs import Outcome, PackRuns

MESSAGE = "qsweep_message"  # the part of a result that is for the driver, and not for Tune's records
STEP_SECONDS = 0.75
IDLE_SECONDS = 0.1


def release() -> str:
    parts = f"networks {NETWORK_VERSION}, simulators {SIMULATOR_VERSION}, learners {LEARNER_VERSION}"
    return f"{VERSION} (core {CORE_VERSION}, {parts})"


class PackTrial(tune.Trainable):
    """One trial trains some packs side by side.

    Results and saved states travel in its reports, so workers need no shared storage. Its first report carries its
    actor, which the driver then sends the packs: they are too large for a config, and after a failure they are the
    states last saved.
    """

    def setup(self, config: dict[str, Any]) -> None:
        self.environments: dict[str, Any] = {}
        self.runs: PackRuns | None = None
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.numbers: dict[PackRun, int] = {}  # by which the driver knows its packs
        self.latest: dict[int, Report] = {}
        self.agents = 0
        self.errors: list[Exception] = []
        self.has_asked = False
        self.has_all_packs = False
        self.is_pausing = False
        self.is_idle = False
        self.failure: Exception | None = None
        self.shown: dict[str, Any] = {"progress": 0.0, "best_greedy_return": None}
        return True

    def cleanup(self) -> None:
        if self.runs:
            self.runs.close()
        self.runs = None

    def receive(self, orders: dict[int, Order], environments: dict[int, Any]) -> None:
        """Take up the packs. Their environments come as references, which are each fetched once."""
        # One thread, as Ray reserved one CPU.
        device = open_device(self.config["device"], threads=1)
        self.runs = PackRuns(device.room_bytes())
        for number, order in orders.items():
            reference = environments[order.pack.environment]
            if reference.hex() not in self.environments:
                self.environments[reference.hex()] = ray.get(reference)
            loaded, protocol = self.environments[reference.hex()]
            run = PackRun(order._replace(reports_best=True), loaded, protocol, device)
            self.numbers[run] = number
            self.agents += order.pack.agents
            self.runs.add(run)
        self.has_all_packs = True

    def pause(self) -> None:
        """Make the next report hand over all the work."""
        self.is_pausing = True

    def step(self) -> dict[str, Any]:
        if self.failure:
            raise self.failure  # which ends this process, as its CUDA context may be ruined
        if self.is_idle or (self.is_pausing and not self.runs):
            time.sleep(IDLE_SECONDS)
            return self.shown | {"idle": True}
        message = self._train() if self.has_asked else self._ask()
        # A tuple, since Tune copies and flattens the dicts in a result.
        return self.shown | {"idle": self.is_idle, MESSAGE: (message,)}

    def _ask(self) -> dict[str, Any]:
        self.has_asked = True
        if self.config["release"] != release():
            self.is_idle = True
            return {"release": release()}
        if problem := self.device_problem():
            self.is_idle = True
            return {"no_gpu": problem}
        return {"actor": ray.get_runtime_context().current_actor}

    def device_problem(self) -> str | None:
        """Say why this worker cannot use its GPU. Ray's include other makers', and those of nodes with no CuPy."""
        return open_device().why_not_cuda if self.config["device"] == "cuda" else None

    def _train(self) -> dict[str, Any]:
        if not (self.runs and self.has_all_packs):
            raise RuntimeError("the worker could not take up its packs")
        reports = self._reports(self.runs)
        self._show(reports)
        message: dict[str, Any] = {"reports": reports, "is_compiling": COMPILATION.is_noticeable}
        # After one pack's error the others go on, so that their work is not lost with it.
        if self.runs.unfinished:
            return message
        refusals = [error for error in self.errors if isinstance(error, InputError)]
        if refusals:  # a fault in the user's own code, which another attempt would only repeat
            message["refusal"] = refusals[0]
        elif self.errors:
            # Tune records what is raised, and the message may quote a secret. The driver is sent it, and hides that.
            kind = type(self.errors[0]).__name__
            self.failure = RuntimeError(f"training raised {kind}")
            message["cause"] = f"{kind}: {self.errors[0]}"
        self.is_idle = self.failure is None
        return message

    def _reports(self, runs: PackRuns) -> list[tuple[int, Report]]:
        """Train for one of Tune's steps, or until a saved state has to be sent."""
        reports: list[tuple[int, Report]] = []
        deadline = time.monotonic() + STEP_SECONDS
        while time.monotonic() < deadline:
            if self.is_pausing or any(isinstance(error, InputError) for error in self.errors):
                runs.pause()
            if not runs.unfinished:
                break
            outcomes = runs.advance(IDLE_SECONDS)
            for outcome in outcomes:
                reports += self._reports_of(outcome)
            if any(outcome.report and outcome.report.remaining for outcome in outcomes):
                break
        return reports

    def _reports_of(self, outcome: Outcome) -> list[tuple[int, Report]]:
        if outcome.error:
            self.errors.append(outcome.error)
        # To the driver, work that is handed over means that the trial's attempts count from nothing again.
        will_be_tried_again = outcome.error and not isinstance(outcome.error, InputError)
        if will_be_tried_again or not outcome.report:
            return []
        return [(self.numbers[outcome.run], outcome.report)]

    def _show(self, reports: list[tuple[int, Report]]) -> None:
        """Work out what Tune's own records say of the trial."""
        for number, report in reports:
            self.latest[number] = report._replace(finished=[], remaining=None)
        returns = [report.best_return for report in self.latest.values() if report.best_return is not None]
        self.shown["best_greedy_return"] = max(returns, default=None)
        self.shown["progress"] = sum(report.done for report in self.latest.values()) / self.agents
