"""Making a protocol, whose defaults depend on the environment."""

from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.environments.traits import ScoredOver, ScoringOptions
from gpu_core.errors import InputError
from gpu_core.protocol import BUDGET, EVAL_EPISODES, MOST_SCORED_STEPS, POINTS, RANDOM_SEED, Protocol
from gpu_core.validation import FLOAT32


def resolve_protocol(
    env: Environment,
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
    unit, budget = _checked_budget(steps, episodes)
    if target is not None and steps is None:
        raise InputError(f"target is {target}, which needs a budget in steps, not episodes.")
    scoring = traits_of(env).scoring
    options = ScoringOptions(episodes, eval_gamma, eval_horizon, eval_episodes)
    scored_over = scoring.resolve(options)
    scored_episodes = _checked_episodes(scored_over)
    protocol = Protocol(
        unit=unit,
        budget=budget,
        random_seed=RANDOM_SEED.check("random_seed", random_seed),
        curve_points=min(POINTS.check("curve_points", curve_points), budget),
        eval_points=min(POINTS.check("eval_points", eval_points), budget),
        eval_gamma=scored_over.gamma,
        eval_horizon=scored_over.horizon,
        target=None if target is None else FLOAT32.check("target", target),
        eval_episodes=scored_episodes,
    )
    return scoring.adjust(protocol, options)


def _checked_budget(steps: int | None, episodes: int | None) -> tuple[str, int]:
    """Return the budget's unit, and its amount."""
    if steps is None and episodes is None:
        raise InputError("give exactly one of steps and episodes: neither is given.")
    if steps is None:
        return "episodes", BUDGET.check("episodes", episodes)
    if episodes is None:
        return "steps", BUDGET.check("steps", steps)
    raise InputError(f"give exactly one of steps and episodes: steps is {steps} and episodes is {episodes}.")


def _checked_episodes(scored_over: ScoredOver) -> int | None:
    """Return the episodes of one scoring, or None where it is exact."""
    if scored_over.episodes is None:
        return None
    episodes = EVAL_EPISODES.check("eval_episodes", scored_over.episodes)
    if episodes * scored_over.horizon > MOST_SCORED_STEPS:
        raise InputError(
            f"eval_episodes is {episodes:,} and eval_horizon is {scored_over.horizon:,}, but one scoring may take "
            f"{MOST_SCORED_STEPS:,} steps."
        )
    return episodes
