"""The player of a simulator's real class."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.environments.seeding import GENERATORS, fixed_entropy
from gpu_core.environments.simulators.copies.used import ReplayedPrototype, UsedPrototype
from gpu_core.environments.simulators.lasting import attributes
from gpu_core.environments.simulators.lasting.player import LENGTH, PASS_OVER, UNLIMITED, Limits, Player, weight_of_step
from gpu_core.environments.simulators.observations import MOST_SEPARATE
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Mask, Stepper
from gpu_core.validation import Array

# With these, a pickled copy is held to the one that it was made from.
CHECKED_PLANS = [*range(8)] * 4
CHECKED_HORIZON = 1_000
CHECKED_STEPS = 3_000
MASK_HASHES = 2**20  # so few that a float holds their weighted sum with digits to spare


def _action_at(share: float, mask: Mask, count: int) -> int:
    """Return the action that lies so far along the legal ones."""
    if mask is None:
        return int(share * count)
    legal = [action for action, is_legal in enumerate(mask) if is_legal]
    return legal[int(share * len(legal))]


def _seed_as_reset_would(generator: Any, seed: int) -> None:
    """Seed a generator, so that one that the first `reset` makes from its seed draws alike in the later episodes."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed)


def _told(reward: float, mask: Mask, observation: list[float]) -> list[float]:
    """Return what an agent is told on one step, in the order of a row's numbers after its length."""
    folded = observation[:MOST_SEPARATE]
    for at in range(MOST_SEPARATE, len(observation)):
        folded[at % MOST_SEPARATE] += weight_of_step(at // MOST_SEPARATE) * observation[at]
    return [reward, hash(tuple(mask or ())) % MASK_HASHES, *folded]


def _row_of(told: list[list[float]]) -> list[float]:
    """Return an episode's row, from what was told at its reset and on each step."""
    weights = [weight_of_step(age) for age in range(len(told))]
    row: list[float] = [len(told) - 1]
    for column in zip(*told, strict=True):
        # This is Python's own sum, since NumPy's last digit may depend on where an array lies in memory.
        row.append(sum(weight * number for weight, number in zip(weights, column, strict=True)))
    return row


class PythonPlayer(Player[Simulator]):
    """A player that keeps a copy's state as a simulator whose fresh copies are in that state."""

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

    @property
    def has_failed(self) -> bool:
        return self._has_failed

    def running(self) -> AbstractContextManager[None]:
        return self.simulator.prototype.running()

    def restart(self, kept: Simulator | None = None) -> None:
        self.take_over(Stepper(kept or self.simulator, 0))

    def take_over(self, stepper: Stepper) -> None:
        """Go on with a copy that has been played elsewhere."""
        # A wrapper's running statistics belong to an agent and not to the task, so they stand still.
        stepper.normalisers.freeze(stepper.normalisers.statistics())
        self.stepper = stepper
        self.steps = 0
        self.episodes = 0
        self._has_failed = False
        self._luck = random.Random(0)

    def pickled(self) -> Simulator:
        """Return a simulator whose fresh copies are in this one's state, but for what cannot be pickled."""
        prototype = UsedPrototype(self.simulator.prototype, self.stepper.env)
        return replace(self.simulator, prototype=prototype, is_used=True)

    def pickled_faithfully(self) -> Simulator | None:
        """Return `pickled()` if its copies play as this one does. To find that out, it plays this one on.

        The result is None where the level is held by what cannot be pickled, such as a generator.
        """
        pickled = self.pickled()
        horizon = min(self.simulator.time_limit or CHECKED_HORIZON, CHECKED_HORIZON)
        expected = self.trace(CHECKED_PLANS, horizon, CHECKED_STEPS)
        self.restart(pickled)
        played = self.trace(CHECKED_PLANS, horizon, CHECKED_STEPS)
        return pickled if np.array_equal(played, expected, equal_nan=True) else None

    def keep(self) -> Simulator:
        steps = self.steps  # which a restart sets to 0
        pickled = self.pickled_faithfully()
        return self._replaying(steps) if pickled is None else pickled

    def _replaying(self, steps: int) -> Simulator:
        """Return a simulator whose fresh copies have each wandered for so many steps."""
        simulator = self.simulator

        def replay() -> Any:
            player = PythonPlayer(simulator)
            player.restart()
            player.wander(steps)
            return player.stepper.env

        return replace(simulator, prototype=ReplayedPrototype(simulator.prototype, replay), is_used=True)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit):  # the user's code may fail in any way at all
            self._has_failed = True

    def wander(self, steps: int, episodes: int = UNLIMITED, overrun: int = 0) -> None:
        with self._noting_failure():
            while self.steps < steps and self.episodes < episodes and not self.has_failed:
                steps_left = steps + overrun - self.steps
                self._wander_through_episode(min(self.simulator.time_limit or UNLIMITED, steps_left))

    def _wander_through_episode(self, horizon: int) -> None:
        actions = self.simulator.actions
        seed = self._luck.getrandbits(31)
        with fixed_entropy(seed):
            _, mask = self.stepper.reset(seed)
            self.episodes += 1
            for _ in range(horizon):
                action = _action_at(self._luck.random(), mask, actions)
                _, mask, _, terminated, truncated = self.stepper.step(action)
                self.steps += 1
                if terminated or truncated:
                    break

    def _generators(self) -> list[Any]:
        """Return the copy's generators. Spaces are slow to seed, so they count only where the code samples one."""
        prototype = self.simulator.prototype
        generators = prototype.generators(self.stepper.env)
        if "sample" in prototype.uses.read:
            return generators
        return [generator for generator in generators if type(generator) in GENERATORS]

    def _trace(self, plans: Array, horizon: int, steps: int, rows: Array) -> int:
        played = 0
        generators: list[Any] = []
        with self._noting_failure():
            for plan in plans.tolist():
                if steps <= 0:
                    break
                # A reset may make new generators. The search is slow, so it is made after 0, 1, 2, 4, 8... episodes.
                if played.bit_count() <= 1:
                    generators = self._generators()
                if plan == PASS_OVER:
                    self.stepper.pass_over(0)
                else:
                    row = self._follow(plan, horizon, generators)
                    rows[played] = row
                    steps -= int(row[LENGTH])
                played += 1
        return played

    def _follow(self, plan: int, horizon: int, generators: list[Any]) -> list[float]:
        """Play the episode of one plan, and return its row."""
        actions = self.simulator.actions
        luck = random.Random(plan)
        repeats_one_action = plan % 2 == 1
        repeated_share = (plan // 2 % actions + 0.5) / actions
        seed = plan + 1  # since a class may take 0 for no seed
        for generator in generators:
            _seed_as_reset_would(generator, seed)
        with fixed_entropy(seed):
            observation, mask = self.stepper.reset(seed)
            told = [_told(0.0, mask, observation)]
            for _ in range(horizon):
                share = repeated_share if repeats_one_action else luck.random()
                observation, mask, reward, terminated, truncated = self.stepper.step(_action_at(share, mask, actions))
                told.append(_told(reward, mask, observation))
                if terminated or truncated:
                    break
        return _row_of(told)

    def lengths_of_data(self) -> set[int]:
        prototype = self.simulator.prototype
        literal_moduli, names_of_moduli = prototype.uses.numbers_after_modulo()
        self.restart()
        lengths = set(literal_moduli) | attributes.lengths_of_data(prototype, self.stepper.env, names_of_moduli)
        # The first reset may load the data, or fill a queue with it and take one episode out.
        self.trace([0], horizon=1)
        new_lengths = attributes.lengths_of_data(prototype, self.stepper.env, names_of_moduli) - lengths
        return lengths | new_lengths | {length + 1 for length in new_lengths}
