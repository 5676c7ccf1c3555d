"""What runs in Ray's worker processes."""

import asyncio
from collections import defaultdict
from typing import Any

import ray
from ray import tune

from gpu_core import InputError, Training, engine
from gpu_core.engine import open_device, train_settings

RESULT = "qsweep_result"


def release() -> str:
    return f"{engine.VERSION} (core {engine.CORE_VERSION})"


class Mailbox:
    """Trials wait here for their pack. They keep their actors between rounds, which Tune would otherwise end."""

    def __init__(self) -> None:
        self.boxes: dict[str, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self.causes: dict[str, str] = {}
        self.closed = False

    async def deliver(self, trial: str, order: Any) -> None:
        self.boxes[trial].put_nowait(order)

    async def receive(self, trial: str) -> Any:
        order = None if self.closed else await self.boxes[trial].get()
        self.boxes.pop(trial, None)
        return order

    async def leave_cause(self, trial: str, cause: str) -> None:
        """Tune tells its callbacks that a trial failed, but not why."""
        self.causes[trial] = cause

    async def take_cause(self, trial: str) -> str | None:
        return self.causes.pop(trial, None)

    async def close(self) -> None:
        self.closed = True
        for box in self.boxes.values():
            box.put_nowait(None)


class PackTrial(tune.Trainable):
    """One trial trains one pack, and its result travels in the report: workers need no shared storage."""

    def setup(self, config: dict[str, Any]) -> None:
        self.environments: dict[str, Any] = {}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        if self.config["release"] != release():
            return {"done": True, "refused": release()}
        mailbox = ray.get_actor(self.config["mailbox"])
        order: Any = ray.get(mailbox.receive.remote(self.trial_id))
        if order and (problem := self.device_problem()):
            return {"done": True, "no_gpu": problem}
        # A trial that dies before this has not tried its pack.
        ray.get(mailbox.leave_cause.remote(self.trial_id, "Its worker died."))
        try:
            # A tuple, since Tune copies and flattens the dicts in a report.
            return {"done": True, RESULT: order and (self.train_pack(*order),)}
        except InputError as error:  # a fault in the user's own code, which another attempt would only repeat
            return {"done": True, RESULT: (error,)}
        except Exception as error:
            ray.get(mailbox.leave_cause.remote(self.trial_id, f"{type(error).__name__}: {error}"))
            raise  # which ends this process, as its CUDA context may be ruined

    def device_problem(self) -> str | None:
        """Ray's GPUs include other makers', and those of nodes that have no CuPy."""
        return open_device().why_not_cuda if self.config["device"] == "cuda" else None

    def train_pack(self, reference: Any, columns: Any, phase: str, seeds: range, q_tables: bool) -> Training:
        if reference.hex() not in self.environments:
            self.environments[reference.hex()] = ray.get(reference)
        table, protocol = self.environments[reference.hex()]
        # One thread, as Ray reserved one CPU.
        return train_settings(
            table, protocol, columns, phase, seeds, open_device(self.config["device"], threads=1), q_tables
        )
