"""The player of a simulator's real class."""

import operator
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.environments.seeding import GENERATORS, fixed_entropy
from gpu_core.environments.simulators.copies.used import ReplayedPrototype, UsedPrototype
from gpu_core.environments.simulators.lasting import attributes
from gpu_core.environments.simulators.lasting.player import PASS_OVER, UNLIMITED, Limits, Player, weight_of_step
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Mask, Stepper
from gpu_core.validation import Array

# With these, a pickled copy is held to the one that it was made from.
CHECKED_PLANS = [*range(8)] * 4
CHECKED_HORIZON, CHECKED_STEPS = 1_000, 3_000


def _action_at(share: float, mask: Mask, count: int) -> int:
    """Returns the action that lies so far along the legal ones."""
    if mask is None:
        return int(share * count)
    legal = [action for action, is_legal in enumerate(mask) if is_legal]
    return legal[int(share * len(legal))]


def _seed_as_reset_would(generator: Any, seed: int) -> None:
    """A generator that the first `reset` makes from its seed then draws alike in the later episodes."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed)


class PythonPlayer(Player):
    limits = Limits(
        survey_steps=10_000,
        warm_up_steps=1_000_000,
        warm_up_episodes=100_000,
        least_scanned_steps=100_000,
        least_scanned_episodes=1_024,
        most_scanned_steps=1_000_000,
        most_scanned_episodes=2**18,
        scored_steps=250_000,
    )
    stepper: Stepper

    def running(self) -> AbstractContextManager[None]:
        return self.simulator.prototype.running()

    def restart(self, kept: Simulator | None = None) -> None:
        self.take_over(Stepper(kept or self.simulator, 0))

    def take_over(self, stepper: Stepper) -> None:
        # A wrapper's running statistics belong to an agent and not to the task, so they stand still.
        stepper.normalisers.freeze(stepper.normalisers.statistics())
        self.stepper = stepper
        self.steps = 0
        self.episodes = 0
        self.has_failed = False
        self._luck = random.Random(0)

    def pickled(self) -> Simulator:
        """Returns a simulator whose fresh copies are in this one's state, but for what cannot be pickled."""
        prototype = UsedPrototype(self.simulator.prototype, self.stepper.env.env)
        return replace(self.simulator, prototype=prototype, is_used=True)

    def pickled_faithfully(self) -> Simulator | None:
        """Returns None where its level is held by what cannot be pickled, such as a generator. It plays the copy on."""
        pickled = self.pickled()
        horizon = min(self.simulator.time_limit or CHECKED_HORIZON, CHECKED_HORIZON)
        expected = self.trace(CHECKED_PLANS, horizon, CHECKED_STEPS)
        self.restart(pickled)
        played = self.trace(CHECKED_PLANS, horizon, CHECKED_STEPS)
        return pickled if np.array_equal(played, expected, equal_nan=True) else None

    def keep(self) -> Simulator:
        steps = self.steps
        return self.pickled_faithfully() or self._replaying(steps)

    def _replaying(self, steps: int) -> Simulator:
        """Returns a simulator whose fresh copies have each wandered for so many steps."""
        simulator = self.simulator

        def replay() -> Any:
            player = PythonPlayer(simulator)
            player.restart()
            player.wander(steps)
            return player.stepper.env.env

        return replace(simulator, prototype=ReplayedPrototype(simulator.prototype, replay), is_used=True)

    @contextmanager
    def _playing(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit):  # the user's code may fail in any way at all
            self.has_failed = True

    def wander(self, steps: int, episodes: int = UNLIMITED, overrun: int = 0) -> None:
        stepper = self.stepper
        count = self.simulator.actions
        with self._playing():
            while self.steps < steps and self.episodes < episodes and not self.has_failed:
                seed = self._luck.getrandbits(31)
                with fixed_entropy(seed):
                    _, mask = stepper.reset(seed)
                    self.episodes += 1
                    for _ in range(min(self.simulator.time_limit or UNLIMITED, steps + overrun - self.steps)):
                        _, mask, _, terminated, truncated = stepper.step(_action_at(self._luck.random(), mask, count))
                        self.steps += 1
                        if terminated or truncated:
                            break

    def _generators(self) -> list[Any]:
        """A space is slow to seed, and is seldom drawn from."""
        prototype = self.simulator.prototype
        generators = prototype.generators(self.stepper.env.env)
        if "sample" in prototype.uses.read:
            return generators
        return [generator for generator in generators if type(generator) in GENERATORS]

    def _trace(self, plans: Array, horizon: int, steps: int, rows: Array) -> int:
        played = 0
        generators: list[Any] = []
        with self._playing():
            for plan in plans.tolist():
                if steps <= 0:
                    break
                if played & (played - 1) == 0:  # a reset may make new ones, but the search is too slow for each
                    generators = self._generators()
                if plan == PASS_OVER:
                    self.stepper.pass_over(0)
                else:
                    row = self._follow(plan, horizon, generators)
                    rows[played] = row
                    steps -= int(row[0])
                played += 1
        return played

    def _follow(self, plan: int, horizon: int, generators: list[Any]) -> list[float]:
        count = self.simulator.actions
        luck = random.Random(plan)
        repeated = (plan // 2 % count + 0.5) / count
        seed = plan + 1  # since a class may take 0 for no seed
        for generator in generators:
            _seed_as_reset_would(generator, seed)
        with fixed_entropy(seed):
            observation, mask = self.stepper.reset(seed)
            told = [[0.0, hash(tuple(mask or ())) % 2**20, *observation]]
            for _ in range(horizon):
                action = _action_at(repeated if plan % 2 else luck.random(), mask, count)
                observation, mask, reward, terminated, truncated = self.stepper.step(action)
                told.append([reward, hash(tuple(mask or ())) % 2**20, *observation])
                if terminated or truncated:
                    break
        # Python's own sum, since NumPy's last digit may depend on where an array lies in memory.
        weights = [weight_of_step(age) for age in range(len(told))]
        return [len(told) - 1, *(sum(map(operator.mul, weights, column)) for column in zip(*told, strict=True))]

    def lengths_of_data(self) -> set[int]:
        prototype = self.simulator.prototype
        lengths, names = prototype.uses.numbers_after_modulo()
        self.restart()
        lengths += attributes.lengths_of_data(prototype, self.stepper.env.env, names)
        # The first reset may load the data, or fill a queue with it and take one episode out.
        self.trace([0], 1)
        for length in attributes.lengths_of_data(prototype, self.stepper.env.env, names) - set(lengths):
            lengths += [length, length + 1]
        return set(lengths)
