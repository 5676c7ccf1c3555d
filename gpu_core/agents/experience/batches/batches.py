"""Batches as a kind of experience: choosing their parts, and laying them out."""

import math
from dataclasses import dataclass

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.experience.base import Experience, Stepper
from gpu_core.agents.experience.batches.changes import ERROR_UNIT, Means, QLearningErrors, RuleChanges, TriedTable
from gpu_core.agents.experience.batches.sources import Fresh, Replayed
from gpu_core.agents.experience.batches.stepper import COPY_NUMBERS, BatchStepper
from gpu_core.agents.experience.batches.suitability import why_no_batches
from gpu_core.agents.experience.batches.sums import FloatSums, IntegerSums
from gpu_core.agents.experience.replay import TRANSITION_FIELDS, Replay, leaves_for
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.records import CHUNK
from gpu_core.agents.values.base import LaidOut
from gpu_core.agents.values.table import raw_cells
from gpu_core.compiler.frontend.values import Array, Axis, Instance
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.declarations import Register
from gpu_core.parameters import Columns
from gpu_core.protocol import EPISODE_CAP, Protocol

UPDATES_PER_TRANSITION = 8  # about what one costs in a batch, beside a plain update
KERNEL_BYTES_PER_CELL = 20  # of the GPU's own kernel: a sum, a count and the visits
MOST_ROUNDING = 1e-3  # of an ordinary reward


def _means(allocator: Allocator, sums: Instance, rows: int) -> Instance:
    actions = allocator.shape.actions
    totals = allocator.matrix(FLOAT64, rows, actions)
    return allocator.instance(Means, sums=sums, totals=totals, counts=allocator.matrix(INT, rows, actions))


def _tried(allocator: Allocator, table: Array, layers: int, is_count: bool = False) -> Instance:
    shape = allocator.shape
    count = layers * shape.tilings
    return allocator.instance(
        TriedTable,
        cells=raw_cells(table),
        before=Array(allocator.local("before", table.buffer.type, count), (Axis(count, 0, 1),)),
        means=_means(allocator, allocator.instance(FloatSums), layers * shape.rows),
        layers=layers,
        is_count=is_count,
    )


@dataclass(frozen=True)
class Batches(Experience):
    num_envs: int
    replay_size: int
    batch_size: int
    is_prioritised: bool
    keeps_totals = True

    @classmethod
    def of(cls, columns: Columns) -> "Batches":
        replay_size = int(columns["replay_size"][0])
        return cls(
            num_envs=int(columns["num_envs"][0]),
            replay_size=replay_size,
            batch_size=int(columns["batch_size"][0]) if replay_size > 1 else replay_size,
            is_prioritised=bool(columns["priority_exponent"].any()),
        )

    @property
    def copies(self) -> int:
        return self.num_envs

    @property
    def chunk_steps(self) -> int:
        return max(1, CHUNK // max(self.num_envs, self.batch_size))

    def check(self, algorithm: Algorithm, options: LearnerOptions) -> None:
        reason = why_no_batches(algorithm, options, self.num_envs)
        if reason:
            given = f"num_envs is {self.num_envs}" if self.num_envs > 1 else f"replay_size is {self.replay_size}"
            raise InputError(f"{given} and algorithm is {algorithm.name}, but {reason}.")

    def updates_per_step(self, columns: Columns, online_updates: int) -> int:
        transitions = math.ceil(max(self.batch_size, 1) / self.num_envs)
        return transitions * (UPDATES_PER_TRANSITION - 1 + online_updates)

    def constants(self, table: PackedTable | None, time_limit: int | None, protocol: Protocol) -> dict[str, float]:
        return {"budget in all": protocol.budget}

    def lay_out(self, laid_out: LaidOut, options: LearnerOptions) -> Stepper:
        allocator = laid_out.allocator
        stepper = allocator.instance(
            BatchStepper,
            agent=laid_out.agent,
            chunk=allocator.chunk,
            source=self._source(allocator),
            changes=self._changes(allocator, laid_out.agent, options.q_tables),
            returns=self._returns(allocator),
            by_episodes=options.by_episodes,
            numbers=allocator.matrix(FLOAT64, self.num_envs, COPY_NUMBERS),
            states=allocator.vector(INT, self.num_envs),
            state_words=allocator.matrix(INT, self.num_envs, allocator.shape.state_words),
            own_state=self._own_state(allocator),
        )
        return Stepper(stepper)

    def _source(self, allocator: Allocator) -> Instance:
        words = 2 * allocator.shape.state_words + TRANSITION_FIELDS
        if not self.replay_size:
            return allocator.instance(Fresh, transitions=allocator.matrix(INT, self.num_envs, words))
        leaves = leaves_for(self.replay_size) if self.is_prioritised else 0
        replay = allocator.instance(
            Replay,
            leaves=leaves,
            levels=(self.replay_size - 1).bit_length(),
            transitions=allocator.matrix(INT, self.replay_size, words),
            priorities=allocator.vector(FLOAT32, 2 * leaves),
            slots=allocator.vector(INT, self.batch_size),
            importances=allocator.vector(FLOAT32, self.batch_size),
            errors=allocator.vector(FLOAT32, self.batch_size),
        )
        return allocator.instance(Replayed, replay=replay)

    def _changes(self, allocator: Allocator, agent: Instance, layers: int) -> Instance:
        learner = agent.attributes["learner"]
        step_sizes = agent.attributes["step_sizes"].attributes
        visits = None
        if step_sizes["by_visits"]:
            visits = _tried(allocator, step_sizes["visits"], layers, is_count=True)
            step_sizes["latest"] = Array(allocator.local("latest_alpha", FLOAT32, 1), ())
        q = _tried(allocator, learner.attributes["q"], layers)
        return allocator.instance(RuleChanges, agent=agent, q=q, visits=visits)

    def _returns(self, allocator: Allocator) -> Instance:
        return allocator.instance(FloatSums)

    def _own_state(self, allocator: Allocator) -> tuple[tuple[Array, Array], ...]:
        """Give each copy room for what the environment keeps between steps. A single copy leaves it where it is."""
        if self.num_envs == 1:
            return ()
        pairs = []
        for buffer in allocator.shared["_environment"].attributes.get("own_buffers", ()):
            live = Array(buffer, (Axis(buffer.size, 0, 1),))
            kept = allocator.matrix(INT if buffer.type == BOOL else buffer.type, self.num_envs, buffer.size)
            pairs.append((live, kept))
        return tuple(pairs)


@dataclass(frozen=True)
class IntegerBatches(Batches):
    """Q-learning's batches where every reward is known beforehand, so that all sums can be of integers.

    The order of the transitions then cannot matter, and a GPU may give one agent as many threads as it has copies.
    """

    @property
    def width(self) -> int:  # type: ignore[override]
        return 1 if self.replay_size else 32

    def more_bytes(self, options: LearnerOptions) -> int:
        cells = options.environment.rows * options.environment.width
        return 0 if self.replay_size else KERNEL_BYTES_PER_CELL * cells

    def _changes(self, allocator: Allocator, agent: Instance, layers: int) -> Instance:
        sums = allocator.instance(IntegerSums, unit=allocator.for_one_call("error_unit", FLOAT64))
        return allocator.instance(QLearningErrors, agent=agent, errors=_means(allocator, sums, allocator.shape.rows))

    def _returns(self, allocator: Allocator) -> Instance:
        unit = allocator.register("reward_unit", Register(np.float64, column="reward unit"))
        return allocator.instance(IntegerSums, unit=unit)

    def constants(self, table: PackedTable | None, time_limit: int | None, protocol: Protocol) -> dict[str, float]:
        assert table
        unit = reward_unit(table.largest_reward, self.num_envs, time_limit, protocol)
        return super().constants(table, time_limit, protocol) | {
            "largest reward": table.largest_reward,
            "reward unit": unit,
        }


def reward_unit(largest_reward: float, copies: int, time_limit: int | None, protocol: Protocol) -> float:
    """Return as fine a unit as 64 bits allow, should every copy end its longest episode at once."""
    if protocol.unit == "steps":
        most_steps = min((time_limit or protocol.budget) * copies, protocol.budget)
    else:
        most_steps = (time_limit or EPISODE_CAP) * copies
    return 2.0 ** (math.frexp(largest_reward)[1] - 62 + most_steps.bit_length())


def integers_would_blur(rewards: np.ndarray, copies: int, time_limit: int | None, protocol: Protocol) -> bool:
    """Tell whether a penalty is so large that sums of integers would round the rewards that are earned."""
    largest_penalty = -float(rewards.min())
    # Where a prize is about as large, whatever is rounded away is negligible beside what a good policy earns.
    if largest_penalty * MOST_ROUNDING <= max(float(rewards.max()), 0):
        return False
    small = float(np.quantile(np.abs(rewards[rewards != 0]), 0.1, method="lower"))
    unit = max(reward_unit(largest_penalty, copies, time_limit, protocol), largest_penalty * ERROR_UNIT)
    return unit > MOST_ROUNDING * small
