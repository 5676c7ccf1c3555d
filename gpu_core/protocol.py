"""Everything beside the environment, the setting and the seed that an agent's result depends on."""

from dataclasses import dataclass, field, replace

import numpy as np

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.horizon import default_game_horizon
from gpu_core.environments.simulators.given_policies import Playing
from gpu_core.environments.simulators.lasting.scored_state import ScoredState, Spread
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import random_play
from gpu_core.environments.tables.horizon import DEFAULT_HORIZON, HORIZON, discounted_horizon, resolve_scoring
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, UNIT, Array, Choice, Number

PHASES = Choice(("search", "confirm", "final"))
BUDGET = Number(1, 10**13, integer=True)
SEEDS = Number(1, 2**24, integer=True)
RANDOM_SEED = Number(0, 2**53, integer=True)
POINTS = Number(1, 10_000, integer=True)
EVAL_EPISODES = Number(1, 10**6, integer=True)
DEFAULT_EVAL_EPISODES = 20
MOST_SCORED_STEPS = 2 * 10**7  # one thread takes them in one launch
MOST_SCORED_GAME_STATES = 2**26  # the same, where it goes through a game's states at each step

LONGEST_FLOAT32_HORIZON = 256  # rounding grows with the horizon, and beyond this would pass 1e-5 of the score
EPISODE_CAP = 100_000  # with an episode budget and no time limit, so that training ends


@dataclass(frozen=True)
class Protocol:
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

    @classmethod
    def resolve(
        cls,
        env: Table | Simulator | Game,
        *,
        steps: int | None = None,
        episodes: int | None = None,
        random_seed: int = 0,
        curve_points: int = 50,
        eval_points: int = 10,
        eval_gamma: float | None = None,
        eval_horizon: int | None = None,
        target: float | None = None,
        eval_episodes: int | None = None,
    ) -> "Protocol":
        """Check the options, and fill in the defaults that depend on the environment."""
        if (steps is None) == (episodes is None):
            given = "neither is given" if steps is None else f"steps is {steps} and episodes is {episodes}"
            raise InputError(f"give exactly one of steps and episodes: {given}.")
        unit = "episodes" if steps is None else "steps"
        budget = BUDGET.check(unit, episodes if steps is None else steps)
        if target is not None and steps is None:
            raise InputError(f"target is {target}, which needs a budget in steps, not episodes.")
        has_own_episodes = eval_episodes is not None
        if isinstance(env, Table):
            eval_gamma, eval_horizon = resolve_scoring(env, eval_gamma, eval_horizon)
        elif isinstance(env, Game):
            eval_gamma, eval_horizon = resolve_game_scoring(env, episodes, eval_gamma, eval_horizon, eval_episodes)
        else:
            eval_gamma, eval_horizon = resolve_sampled_scoring(env, eval_gamma, eval_horizon)
            eval_episodes = DEFAULT_EVAL_EPISODES if eval_episodes is None else eval_episodes
        eval_episodes = None if eval_episodes is None else EVAL_EPISODES.check("eval_episodes", eval_episodes)
        if (eval_episodes or 0) * eval_horizon > MOST_SCORED_STEPS:
            raise InputError(
                f"eval_episodes is {eval_episodes:,} and eval_horizon is {eval_horizon:,}, but one scoring may take "
                f"{MOST_SCORED_STEPS:,} steps."
            )
        protocol = cls(
            unit,
            budget,
            RANDOM_SEED.check("random_seed", random_seed),
            min(POINTS.check("curve_points", curve_points), budget),
            min(POINTS.check("eval_points", eval_points), budget),
            eval_gamma,
            eval_horizon,
            None if target is None else FLOAT32.check("target", target),
            eval_episodes,
        )
        return with_lasting_state(protocol, env, has_own_episodes) if isinstance(env, Simulator) else protocol

    @property
    def scored_state(self) -> ScoredState:
        episodes = self.eval_episodes or 1
        spread = None
        if self.cycle and episodes % self.cycle:
            span = -(-episodes // self.cycle) * self.cycle
            spread = Spread(episodes, span, self.eval_horizon if self.cycle_moves_by == "step" else 0)
        return ScoredState(self.warm_up_steps or 0, spread)

    def playing(self) -> Playing:
        episodes = self.eval_episodes or 1
        is_cycle = self.cycle is not None
        return Playing(self.eval_gamma, self.eval_horizon, episodes, self.random_seed, self.scored_state, is_cycle)

    def curve_x(self, curve: str) -> Array:
        """Where a curve's points stand, in the budget's unit."""
        points = self.eval_points if curve == "greedy" else self.curve_points
        return -(-np.arange(1, points + 1) * self.budget // points)

    @property
    def tail_start(self) -> int:
        """Where the last tenth of the budget begins."""
        return self.budget * 9 // 10


def with_lasting_state(protocol: Protocol, env: Simulator, has_own_episodes: bool) -> Protocol:
    """Returns the protocol with what scoring must know of a curriculum, or of a cycle of recorded episodes."""
    from gpu_core.environments.simulators.lasting.study import study  # which a table never needs

    cycle, warm_up = study(env, protocol.unit, protocol.budget, protocol.eval_horizon)
    if warm_up:
        protocol = replace(protocol, warm_up_steps=warm_up.steps, warm_up_episodes=warm_up.episodes)
    if cycle:
        protocol = replace(protocol, cycle=cycle.episodes, cycle_moves_by=cycle.moves_by)
    if cycle and not has_own_episodes:
        # One short cycle would be a smaller sample of its noise than any other simulator gets.
        passes = -(-DEFAULT_EVAL_EPISODES // cycle.episodes) if cycle.is_noisy else 1
        most = min(max(cycle.affordable, DEFAULT_EVAL_EPISODES), MOST_SCORED_STEPS // protocol.eval_horizon)
        protocol = replace(protocol, eval_episodes=min(passes * cycle.episodes, most))
    return protocol


def resolve_sampled_scoring(env: Simulator, eval_gamma: float | None, eval_horizon: int | None) -> tuple[float, int]:
    """As for a table. With no time limit, the horizon is no shorter than any random episode that ended."""
    gamma = UNIT.check("eval_gamma", env.eval_gamma if eval_gamma is None else eval_gamma)
    if eval_horizon is not None or env.time_limit is not None:
        return gamma, HORIZON.check("eval_horizon", env.time_limit if eval_horizon is None else eval_horizon)
    if gamma < 1:
        return gamma, discounted_horizon(gamma, 1)
    return gamma, max([DEFAULT_HORIZON, *(len(each.rewards) for each in random_play(env) if each.has_ended)])


def resolve_game_scoring(
    game: Game, episodes: int | None, eval_gamma: float | None, eval_horizon: int | None, eval_episodes: int | None
) -> tuple[float, int]:
    """A game that never ends is scored by its reward a step, which is as if by one undiscounted step."""
    if eval_episodes is not None:
        raise InputError(f"eval_episodes is given, but {game.name} is a game, which is scored exactly.")
    if not game.ends:
        if episodes is not None:
            raise InputError(f"episodes is given, but {game.name} never ends. Give steps, or env.time_limit.")
        for name, value in (("eval_gamma", eval_gamma), ("eval_horizon", eval_horizon)):
            if value not in (None, 1):
                raise InputError(f"{name} is given, but {game.name} never ends, and is scored by its reward a step.")
        return 1.0, 1
    gamma = UNIT.check("eval_gamma", 1 if eval_gamma is None else eval_gamma)
    if eval_horizon is None and game.time_limit is None and gamma == 1:
        eval_horizon = default_game_horizon(game, MOST_SCORED_GAME_STATES // game.states)
    horizon = game.time_limit or (discounted_horizon(gamma, 1) if gamma < 1 else DEFAULT_HORIZON)
    horizon = HORIZON.check("eval_horizon", horizon if eval_horizon is None else eval_horizon)
    if (longest := max(horizon, game.time_limit or 0)) * game.states > MOST_SCORED_GAME_STATES:
        raise InputError(
            f"{game.name} has {game.states:,} states and is scored over {longest:,} steps, but their product may be "
            f"{MOST_SCORED_GAME_STATES:,}. Give a shorter env.time_limit or eval_horizon."
        )
    return gamma, horizon


def least_reaching(target: float) -> float:
    """The lowest score that counts as the target, allowing for float32 scoring."""
    return target - 1e-5 * abs(target)
