"""A pack of DQN agents on the GPU."""

from typing import NamedTuple

import numpy as np

from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.values.network.tasks import NetworkTask
from gpu_core.backends.cuda.limits import WARP, Limits
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.cuda.runtime import Buffer, Runtime
from gpu_core.backends.cuda.source import generate_source

OWN_BYTES = 512  # of shared memory, which a block takes beside its network and the agent's registers
RESERVED_BYTES = 1024  # and which CUDA keeps for it
REGISTERS = 65_536  # on a multiprocessor
SCORING_THREADS = 128
SCORED_MULTIPLY_ADDS_PER_LAUNCH = 2**39


class Team(NamedTuple):
    """How a block holds an agent. CUDA sees each as a macro in capitals. Only `threads` affects a result."""

    threads: int
    network_at: int
    shared_words: int
    blocks: int  # that a multiprocessor should hold at once
    holds_moments: bool  # of the second layer, in registers


def threads_for(layout: NetworkLayout) -> int:
    """By the shapes alone, since the order of the sum in a gradient's norm follows from it."""
    work = layout.samples * layout.activation_words + layout.network_words
    return WARP * next((warps for warps, most in ((1, 2000), (2, 3000), (4, 20_000)) if work <= most), 8)


def choose_team(task: NetworkTask, limits: Limits, threads: int, last: str, holds_moments: bool = False) -> Team:
    """Shared memory takes as many whole regions as fit, up to the one named `last`."""
    layout, own = task.network, OWN_BYTES + task.program.registers.itemsize
    room, most = (limits.shared_bytes_per_block - own) // 4, layout.regions[last].stop
    ends = [each.stop - layout.first for each in layout.regions.values() if each.stop <= most]
    words = max(end for end in (0, *ends) if end <= room)
    fitting = (limits.shared_bytes_per_block + RESERVED_BYTES) // (4 * words + own + RESERVED_BYTES)
    blocks = min(fitting, REGISTERS // ((160 if holds_moments else 64) * threads), 16)
    return Team(threads, layout.first, words, max(1, blocks), holds_moments)


def training_team(task: NetworkTask, limits: Limits) -> Team:
    layout, threads = task.network, threads_for(task.network)
    if layout.passes > 1 or layout.clips_gradients:
        return choose_team(task, limits, threads, "gradients")
    second = layout.layers[1]
    if len(layout.hidden) > 1 and 16 < second.inputs * second.outputs / threads <= 32:
        return choose_team(task, limits, threads, "activations", holds_moments=True)
    return choose_team(task, limits, threads, "squares")


def _plan_in_cuda(layout: NetworkLayout) -> str:
    lines = []
    for name, value in layout.plan.items():
        if isinstance(value, tuple):
            lines.append(f"constexpr int {name.upper()}[] = {{{', '.join(map(str, value))}}};")
        else:
            lines.append(f"constexpr int {name.upper()} = {value};")
    return "\n".join(lines) + "\n"


class CudaNetworkPopulation(CudaPopulation):
    task: NetworkTask

    def __init__(self, task: NetworkTask, runtime: Runtime) -> None:
        self.team = training_team(task, runtime.limits)
        super().__init__(task, runtime)
        self._launch_teams("start_networks")

    def _source_of(self, kernels: str, team: Team, compiled: str) -> str:
        plan = _plan_in_cuda(self.task.network)
        return generate_source(kernels, [self.variant, self.geometry, team], [self.job], plan + compiled)

    def _source(self) -> str:
        return self._source_of("train_networks.cuh", self.team, self.task.program.cuda)

    def _launch_teams(self, name: str, *arguments: int | Buffer) -> None:
        self._launch(name, self.task.agent_count, self.team.threads, *arguments, shared=4 * self.team.shared_words)

    def _launch_training(self, log_goal: int, allowance: int, counters: Buffer) -> None:
        self._launch_teams("train_networks", log_goal, allowance, counters)

    def score(self, point: int) -> None:
        if self.task.is_simulator:
            self._play(point)
        else:
            self._launch_teams("write_tables")
            super().score(point)

    def _play(self, point: int) -> None:
        task, layout, limits = self.task, self.task.network, self.runtime.limits
        assert task.scoring and task.protocol.eval_episodes
        team = choose_team(task, limits, SCORING_THREADS, "weights" if layout.has_weights_first else "inputs")
        source, wave = (
            self._source_of("score_networks.cuh", team, task.scoring.cuda),
            limits.multiprocessors * team.blocks,
        )
        work = task.protocol.eval_episodes * task.protocol.eval_horizon * (layout.multiply_adds + 10_000)
        at_once = wave * max(1, SCORED_MULTIPLY_ADDS_PER_LAUNCH // (work * wave))
        for first in range(0, task.agent_count, at_once):
            blocks, fault = min(at_once, task.agent_count - first), self.runtime.zeros(1, np.uint64)
            self._launch(
                "score", blocks, team.threads, point, first, fault, shared=4 * team.shared_words, source=source
            )
            self._note_fault(self.runtime.download(fault).item())
