"""Playing a rule in compiled code, which is held to what its function does in Python."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from gpu_core.environments.simulators.given_policies import (
    MEASURING,
    GivenPolicy,
    Played,
    default_scorings,
    metrics_by_episode,
)
from gpu_core.environments.simulators.lasting.scored_code import scored_code
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.long_episodes import ENOUGH_LONG_EPISODES, MOST_UNENDED
from gpu_core.environments.simulators.rules.kernels import ChoosingKernel, Episodes, PlayingKernel
from gpu_core.environments.simulators.rules.player import Effort, NotCompiled, RulePlayer, Tried, means_of
from gpu_core.environments.simulators.rules.translating import function_within, translate_rule
from gpu_core.environments.simulators.rules.watching import Watched, watch
from gpu_core.environments.tables.exact.optimal_horizon import LONGEST_EPISODE
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

# Steps are counted here as if every episode reached the horizon.
STEPS_AT_ONCE = 2**20  # that a thread takes
USUAL_STEPS = 2_000_000  # of measuring, however few agents the score is set beside,
MOST_USUAL_SCORINGS = 1_000  # unless that makes more scorings than these
MOST_STEPS = 2**30
SCORINGS_PER_SEED = 2  # an agent gets one, so the rule's interval is the narrower unless its returns vary far more
WORK_PER_THREAD = 8


@dataclass
class CompiledRulePlayer(RulePlayer):
    """Raises NotCompiled, when it is made or later, where only Python can play the rule rightly."""

    threads: int = 1

    effort = Effort(steps_each=500_000, most_steps=2**63, finalists=8, finalist_steps=2_000_000, leader_steps=500_000)

    def __post_init__(self) -> None:
        simulator = self.simulator
        assert simulator.code
        function_within(self.rule.policy)
        if simulator.normalisation:
            raise NotCompiled("it takes raw observations, and the simulator's compiled code gives normalised ones.")
        scored = self.playing.scored
        self.code = simulator.code if scored == ScoredState() else scored_code(simulator, scored)
        self.watched: dict[int, Watched] = {}  # by candidate
        count = self.rule.count
        checked = sorted({0, count // 2, count - 1})
        samples = Watched([], [], [])
        for candidate in checked:
            samples.observations.extend(self._watch(candidate).observations)
            samples.masks.extend(self._watch(candidate).masks)
        with simulator.prototype.running():
            rule_code = translate_rule(simulator, self.rule, samples)
        self.choosing = ChoosingKernel(self.code, rule_code)
        for candidate in checked:
            self._check(candidate)
        self.kernel = PlayingKernel(simulator, self.code, rule_code, self.playing)

    def _watch(self, candidate: int) -> Watched:
        if candidate not in self.watched:
            name = self.rule.name_of(candidate, self.name)
            policy = GivenPolicy(self.simulator, self.rule.policy_of(candidate), name)
            self.watched[candidate] = watch(policy, self.playing)
        return self.watched[candidate]

    def _check(self, candidate: int) -> None:
        watched = self._watch(candidate)
        positions = self.rule.positions(candidate)
        for step, observation in zip(watched.steps, watched.observations, strict=True):
            if not self.choosing.agrees(positions, step):
                raise NotCompiled(f"compiled, it takes another action than in Python for {show(observation)}.")

    def _keys(self, luck: int, scorings: int) -> Array:
        return np.random.default_rng([self.playing.random_seed, luck]).integers(2**64, size=scorings, dtype=np.uint64)

    def _play_each(self, work: Sequence[tuple[int, Array]]) -> Iterator[Episodes]:
        """Give the episodes of each candidate on its keys, in order, whichever thread plays them."""

        def play(candidate: int, keys: Array) -> Episodes:
            return self.kernel.play(self.rule.positions(candidate), keys, self.playing.horizon)

        # A few at a time, so that their episodes need little memory, and Ctrl-C need not wait for the rest.
        at_once = WORK_PER_THREAD * self.threads
        with ThreadPoolExecutor(self.threads) as pool:
            for first in range(0, len(work), at_once):
                candidates, keys = zip(*work[first : first + at_once], strict=True)
                for candidate, episodes in zip(candidates, pool.map(play, candidates, keys), strict=True):
                    if episodes.fault:
                        self._give_up(candidate, episodes)
                    yield episodes

    def _give_up(self, candidate: int, episodes: Episodes) -> NoReturn:
        self._ask_for_room(episodes)
        # Python says best what is wrong. If it meets nothing, the fault may be a limit of compiled code.
        self.play_in_python(candidate, self.playing, default_scorings(self.simulator, self.playing))
        raise NotCompiled(f"compiled, {self.rule.name_of(candidate, 'it')} was stopped at {episodes.fault}.")

    def _ask_for_room(self, episodes: Episodes) -> None:
        """Raise the error after which the simulator is compiled again, if it has only run out of room."""
        if episodes.fault in self.code.more_room:
            raise InputError(f"{episodes.fault}.")

    def compare(self, candidates: Sequence[int], luck: int, scorings: int) -> Tried:
        keys = self._keys(luck, scorings)
        means = []
        steps = []
        for episodes in self._play_each([(candidate, keys) for candidate in candidates]):
            means.append(means_of(metrics_by_episode(self.simulator, episodes.returns, episodes.info)))
            steps.append(np.abs(episodes.lengths).sum())
        return Tried.of(means, steps)

    def measure(self, candidate: int, seeds: int) -> Played:
        self._check(candidate)
        steps = self.playing.episodes * self.playing.horizon
        usual = min(math.ceil(USUAL_STEPS / steps), MOST_USUAL_SCORINGS)
        matching = min(SCORINGS_PER_SEED * seeds, MOST_STEPS // steps)
        scorings = max(usual, matching, default_scorings(self.simulator, self.playing))
        parts = min(scorings, math.ceil(scorings * steps / STEPS_AT_ONCE))
        work = [(candidate, keys) for keys in np.array_split(self._keys(MEASURING, scorings), parts)]
        played = list(self._play_each(work))
        returns = np.concatenate([episodes.returns for episodes in played])
        lengths = np.concatenate([episodes.lengths for episodes in played])
        info = np.concatenate([episodes.info for episodes in played])
        share_cut = float(np.mean(lengths < 0))
        return Played(returns, self._watch(candidate).steps, share_cut, int(np.abs(lengths).sum()), info)

    def long_lengths(self, candidate: int, scorings: int) -> list[int]:
        horizon = self.playing.horizon
        if horizon >= LONGEST_EPISODE:
            return []
        lengths: list[int] = []
        unended = 0
        for keys in self._keys(MEASURING, scorings)[:, None]:
            episodes = self.kernel.play(self.rule.positions(candidate), keys, LONGEST_EPISODE, MOST_UNENDED - unended)
            self._ask_for_room(episodes)
            lengths += episodes.lengths[episodes.lengths > horizon].tolist()
            unended += int((episodes.lengths < 0).sum())
            # The class may fail so far into an episode, where nothing that is scored ever takes it.
            if episodes.fault or unended >= MOST_UNENDED or len(lengths) >= ENOUGH_LONG_EPISODES:
                break
        return lengths[:ENOUGH_LONG_EPISODES]
