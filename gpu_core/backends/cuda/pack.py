"""A task's arrays on the GPU, and the launching of kernels on them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.backends.cuda.geometry import choose_geometry
from gpu_core.backends.cuda.runtime import Buffer, Runtime
from gpu_core.backends.cuda.source import Fields, as_struct, generate_source, include, macros_of
from gpu_core.backends.job import Constants, make_job

PLAIN_BLOCK = 128


class Pack:
    """Whatever trains or scores it asks for the inputs that it needs before the first source is made."""

    def __init__(self, task: Task, runtime: Runtime) -> None:
        self.task = task
        self.runtime = runtime
        self.constants = Constants.of(task)
        self.geometry, self.shared_inputs = choose_geometry(task, self.constants, runtime.limits)
        self.job = make_job(task, runtime.upload, runtime.allocate)
        self.fault: tuple[int, int] | None = None
        self.has_training_inputs = True
        self.inputs: dict[str, Any] = {}
        self.need_inputs([*task.program.inputs, *self.shared_inputs])

    def for_scoring(self) -> "Pack":
        """Return the pack that scores. It is another where the environment is, whose arrays have the same names."""
        environment = self.task.environment
        if environment.scored_env is environment.env:
            return self
        scoring = copy.copy(self)
        scoring.has_training_inputs = False
        scoring.inputs = {}
        return scoring

    def need_inputs(self, names: Iterable[str]) -> None:
        environment = self.task.environment
        find = environment.input if self.has_training_inputs else environment.scoring_input
        self.add_inputs({name: find(name) for name in sorted(names)})

    def add_inputs(self, inputs: Mapping[str, Any]) -> None:
        """Make these arrays and numbers members of the kernels' `Job`."""
        for name, value in inputs.items():
            if name not in self.inputs:
                self.inputs[name] = self.runtime.upload(value) if isinstance(value, np.ndarray) else value

    @cached_property
    def _job_fields(self) -> Fields:
        return self.job._asdict() | self.inputs

    @cached_property
    def _job_argument(self) -> np.ndarray:
        return as_struct(self._job_fields)

    def source(self, code: Sequence[str], macros: Mapping[str, object], **structs: Fields) -> str:
        """Return the source of kernels that work on this pack."""
        macros = {**macros_of(self.constants, self.geometry), **macros}
        return generate_source(macros, {"Job": self._job_fields, **structs}, [include("policy.cuh"), *code])

    def launch(
        self, source: str, name: str, grid: int, block: int, *arguments: Any, shared: int = 0, cooperative: bool = False
    ) -> None:
        """Launch a kernel whose first parameter is the job."""
        values = [self._job_argument]
        for argument in arguments:
            if isinstance(argument, Buffer):
                argument = np.uint64(argument.pointer)
            elif isinstance(argument, int):
                argument = np.uint32(argument)
            values.append(argument)
        self.runtime.launch(source, name, grid, block, values, shared, cooperative)

    def launch_each(self, source: str, name: str, threads: int, *arguments: Any) -> None:
        self.launch(source, name, -(-threads // PLAIN_BLOCK), PLAIN_BLOCK, *arguments)

    def launch_checked(self, source: str, name: str, grid: int, block: int, *arguments: Any, shared: int = 0) -> None:
        """Launch a kernel that runs the user's code, and wait for it. Its last parameter is for `note_fault`."""
        fault = self.runtime.zeros(1, np.uint64)
        self.launch(source, name, grid, block, *arguments, fault, shared=shared)
        self.note_fault(self.runtime.download(fault).item())

    def note_fault(self, fault: int) -> None:
        """Read what `note_fault` in common.cuh has written."""
        if fault:
            inverted_agent, site = divmod(fault, 2**32)
            self.fault = site, 2**32 - 1 - inverted_agent

    def turns(self, block_agents: int, work_per_agent: int, work_per_launch: int) -> list[tuple[int, int]]:
        """Split the agents into whole waves of blocks, so that no launch outlasts a desktop's watchdog."""
        count = self.task.agent_count
        wave = self.runtime.limits.multiprocessors * block_agents
        at_once = wave * max(1, work_per_launch // (work_per_agent * wave))
        return [(first, min(first + at_once, count)) for first in range(0, count, at_once)]
