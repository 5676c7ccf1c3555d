"""The ways in which an agent's greedy policy is scored."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.program import inputs_of, registers_in_cuda
from gpu_core.agents.streams import stream_for
from gpu_core.agents.translations import kept_on_disk
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Instance
from gpu_core.compiler.ir import INT, Site, Variable
from gpu_core.compiler.library.arrays import best_value, pick
from gpu_core.compiler.library.primitives import at_run_time, within
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Component
from gpu_core.learners.exploration import GOLDEN
from gpu_core.protocol import Protocol


class ExactScoring(NamedTuple):
    """Backward induction over every outcome, which each device does in code of its own."""

    table: PackedTable


class CompiledScoring(NamedTuple):
    """A compiled function, `score_agent`, that leaves the score in `chunk.total`."""

    cuda: str
    llvm: str
    inputs: frozenset[str]  # the environment's arrays that it reads
    steps: int  # the most that it takes, for sizing launches
    sites: list[Site]  # of its checks
    needs_team: bool = False  # to run a network


Scoring = ExactScoring | CompiledScoring


class Sampling(NamedTuple):
    """The episodes of a sampled score."""

    episodes: int
    horizon: int
    gamma: float

    @classmethod
    def of(cls, protocol: Protocol) -> "Sampling":
        assert protocol.eval_episodes
        return cls(protocol.eval_episodes, protocol.eval_horizon, protocol.eval_gamma)


class Scorer(Component):
    """Plays greedy episodes in a fresh copy of the environment, and leaves their mean return in `chunk.total`."""

    learner: Any  # which has only `action_values`
    chunk: Any
    episodes: int
    horizon: int
    gamma: float

    def score(self, first_of_ties: int) -> None:
        environment = self._environment
        key = self.np_random.state
        ties = np.where(first_of_ties != 0, 0, at_run_time(GOLDEN, np.uint32))
        total = at_run_time(0, np.float64)
        discount = at_run_time(1, np.float64)
        self.np_random.state = stream_for(key, 0)
        state = environment.start()
        episode = 0
        age = 0
        # One loop for all the episodes, so that the threads of a warp do not wait for each other's.
        while episode < self.episodes:
            values = self.learner.action_values(environment.row_of(state))
            action = within(pick(values, best_value(values), self.np_random.bits() * ties), self.n_actions)
            reward, state, is_cut = environment.step(state, action)
            total += reward if self.gamma == 1 else discount * reward
            environment.measure_step(age)
            age += 1
            discount *= self.gamma
            has_ended = (state == environment.end) | is_cut
            if has_ended | (age == self.horizon):
                self.chunk.cut |= ~has_ended
                self.chunk.longest_episode = max(self.chunk.longest_episode, np.where(has_ended, age, 0))
                environment.measure_episode(episode, age)
                episode += 1
                age = 0
                discount = at_run_time(1, np.float64)
                self.np_random.state = stream_for(key, episode)
                state = environment.reset() if episode < self.episodes else state
        self.chunk.total = np.float32(total / self.episodes)
        environment.leave_measures(self.episodes)


def compile_scorer(allocator: Allocator, policy: Instance, sampling: Sampling) -> CompiledScoring:
    """Compile the sampled score of a policy, which is anything with `action_values`."""
    scorer = allocator.instance(Scorer, learner=policy, chunk=allocator.chunk, **sampling._asdict())
    score = translate(allocator.module, Scorer.score, scorer, Variable("first_of_ties", INT), name="score_agent")
    return CompiledScoring(
        cuda=registers_in_cuda(allocator.shape.scored_registers, []) + emit_cuda([score]),
        llvm=emit_llvm([score]),
        inputs=inputs_of([score]),
        steps=sampling.episodes * sampling.horizon,
        sites=allocator.module.sites,
    )


@lru_cache(64)
def table_scorer(shape: EnvironmentShape, tables: int, sampling: Sampling) -> CompiledScoring:
    """Compile the sampled score of an agent's first tables. It reads nothing else, and so serves every learner."""

    def translate_scorer() -> CompiledScoring:
        allocator = Allocator(shape)
        policy = Instance(Learner, {"q": allocator.q_and_environment(tables), "q_tables": tables})
        return compile_scorer(allocator, policy, sampling)

    return kept_on_disk(("table scorer", shape, tables, sampling), translate_scorer)
