"""What runs in Ray's worker processes."""

import time
from typing import Any

import ray
from ray import tune

from gpu_core import InputError
from gpu_core.engine import (
    CORE_VERSION,
    LEARNER_VERSION,
    NETWORK_VERSION,
    SIMULATOR_VERSION,
    VERSION,
    Piece,
    open_device,
)
from sweeps.execution.pack_run import PackRun
from sweeps.execution.packing import Pack

MESSAGE = "qsweep_message"  # the part of a result that is for the driver, and not for Tune's records
STEP_SECONDS = 0.75
IDLE_SECONDS = 0.1


def release() -> str:
    parts = f"networks {NETWORK_VERSION}, simulators {SIMULATOR_VERSION}, learners {LEARNER_VERSION}"
    return f"{VERSION} (core {CORE_VERSION}, {parts})"


class PackTrial(tune.Trainable):
    """One trial trains one pack. Results and saved states travel in its reports, so workers need no shared storage.

    Its first report carries its actor, which the driver then sends the pack: that is too large for a config, and
    after a failure it is the state last saved.
    """

    def setup(self, config: dict[str, Any]) -> None:
        self.environments: dict[str, Any] = {}
        self.run: PackRun | None = None
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        if self.run:
            self.run.close()
        self.run = None
        self.has_asked = False
        self.is_pausing = False
        self.is_idle = False
        self.failure: Exception | None = None
        self.shown: dict[str, Any] = {"progress": 0.0, "best_greedy_return": None}
        return True

    def receive(self, pack: Pack, remaining: list[Piece], environment: list[Any], save_seconds: float) -> None:
        [reference] = environment  # in a list, or Ray would fetch it for every pack
        if reference.hex() not in self.environments:
            self.environments[reference.hex()] = ray.get(reference)
        loaded, protocol = self.environments[reference.hex()]
        # One thread, as Ray reserved one CPU.
        device = open_device(self.config["device"], threads=1)
        self.run = PackRun(pack, remaining, loaded, protocol, device, save_seconds)

    def pause(self) -> None:
        """Make the next report hand over all the work."""
        self.is_pausing = True

    def step(self) -> dict[str, Any]:
        if self.failure:
            raise self.failure  # which ends this process, as its CUDA context may be ruined
        if self.is_idle or (self.is_pausing and not self.run):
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
        if self.run is None:
            raise RuntimeError("the worker could not take up its pack")
        try:
            if not self.is_pausing:
                self.run.train(STEP_SECONDS)
            self.shown["best_greedy_return"] = self.run.best_return
            report = self.run.report(is_last=self.is_pausing)
        except InputError as error:  # a fault in the user's own code, which another attempt would only repeat
            self.is_idle = True
            return {"report": self.run.report(is_last=True), "refusal": error}
        except Exception as error:
            # Tune records what is raised, and the message may quote a secret. The driver is sent it, and hides that.
            self.failure = RuntimeError(f"training raised {type(error).__name__}")
            return {"cause": f"{type(error).__name__}: {error}"}
        self.shown["progress"] = report.done / self.run.pack.agents
        self.is_idle = self.is_pausing or self.run.is_finished
        return {"report": report}
