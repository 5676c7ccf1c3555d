"""Everything beside the environment, the setting and the seed that an agent's result depends on."""

from dataclasses import dataclass, field

import numpy as np

from gpu_core.validation import Array, Choice, Number

PHASES = Choice(("search", "confirm", "final"))
BUDGET = Number(1, 10**13, integer=True)
SEEDS = Number(1, 2**24, integer=True)
RANDOM_SEED = Number(0, 2**53, integer=True)
POINTS = Number(1, 10_000, integer=True)
EVAL_EPISODES = Number(1, 10**6, integer=True)
DEFAULT_EVAL_EPISODES = 20
MOST_SCORED_STEPS = 2 * 10**7  # one thread takes them in one launch
MOST_SCORED_GAME_STATES = 2**26  # the same, where it goes through a game's states at each step

SCORE_ROUNDING = 1e-5  # the share of a score by which float32 may leave it wrong
LONGEST_FLOAT32_HORIZON = 256  # rounding grows with the horizon, and beyond this would pass that share
EPISODE_CAP = 100_000  # with an episode budget and no time limit, so that training ends


@dataclass(frozen=True)
class Protocol:
    """How long agents train, and how they are scored. `resolve_protocol` makes one, and checks it."""

    unit: str  # "steps" or "episodes"
    budget: int
    random_seed: int
    curve_points: int
    eval_points: int
    eval_gamma: float
    eval_horizon: int
    target: float | None
    eval_episodes: int | None = None  # None where scores are exact
    # These are None unless a simulator's state outlives `reset`. They follow from the simulator and the fields above.
    warm_up_steps: int | None = field(default=None, repr=False)  # of random play, in the copy that scoring begins from
    warm_up_episodes: int | None = field(default=None, repr=False)
    cycle: int | None = field(default=None, repr=False)  # the recorded episodes that the simulator goes through
    cycle_moves_by: str | None = field(default=None, repr=False)  # "reset" or "step"

    def curve_x(self, curve: str) -> Array:
        """Return where a curve's points stand, in the budget's unit. They are evenly spaced, and rounded up."""
        points = self.eval_points if curve == "greedy" else self.curve_points
        return -(-np.arange(1, points + 1) * self.budget // points)

    @property
    def tail_start(self) -> int:
        """Where the last tenth of the budget begins."""
        return self.budget * 9 // 10


def least_reaching(target: float) -> float:
    """Return the lowest score that counts as the target, allowing for float32 scoring."""
    return target - SCORE_ROUNDING * abs(target)
