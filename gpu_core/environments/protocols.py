"""Making a protocol, whose defaults depend on the environment."""

from dataclasses import replace

from gpu_core.environments.games.game import Game
from gpu_core.environments.games.horizon import default_game_horizon
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import random_play
from gpu_core.environments.tables.horizon import HORIZON, discounted_horizon, resolve_scoring
from gpu_core.environments.tables.optimal_horizon import DEFAULT_HORIZON
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.protocol import (
    BUDGET,
    DEFAULT_EVAL_EPISODES,
    EVAL_EPISODES,
    MOST_SCORED_GAME_STATES,
    MOST_SCORED_STEPS,
    POINTS,
    RANDOM_SEED,
    Protocol,
)
from gpu_core.validation import FLOAT32, UNIT


def resolve_protocol(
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
) -> Protocol:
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
    protocol = Protocol(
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
