"""What W&B, Tune, Optuna and tutorials call the things in a sweep file, for messages that say what to write here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gpu_core import InputError
from gpu_core.engine import ALIASES, advice_on_name
from gpu_core.parameters import PARAMETERS, Declarations
from gpu_core.validation import show, unknown

KEYS = {
    "seed": "seeds (agents per setting) or random_seed (the key of the random streams)",
    **dict.fromkeys(("environment", "env_id", "env_name"), "env"),
    **dict.fromkeys(("params", "hyperparameters", "param_space"), "parameters"),
    **dict.fromkeys(("num_samples", "n_trials", "trials", "run_cap"), "samples"),
    **dict.fromkeys(("timesteps", "total_timesteps", "max_timesteps"), "steps"),
    **dict.fromkeys(("n_episodes", "num_episodes", "total_episodes", "n_training_episodes"), "episodes"),
    **dict.fromkeys(("time_limit", "max_steps", "max_episode_steps"), "time_limit, under env"),
    "early_terminate": "halving: seeds",
}
NEEDLESS_KEYS = {
    **dict.fromkeys(("program", "command"), "qsweep trains the agents itself, in the environment named under env"),
    **dict.fromkeys(("project", "entity"), "runs go to MLflow, in the experiment that MLFLOW_EXPERIMENT_NAME names"),
    "description": "a comment that begins with # takes its place",
}
RETURNS = "online_return (while training) or greedy_return (of the learned policy)"
VALUES = {
    "method": dict.fromkeys(("bayes", "bayesian", "optuna", "hyperopt"), "tpe"),
    "metric": {
        **dict.fromkeys(("reward", "return", "mean_reward", "avg_reward", "total_reward", "episode_reward"), RETURNS),
        **dict.fromkeys(("mean_return", "episodic_return", "episode_reward_mean"), RETURNS),
    },
}


def unknown_key(key: Any, known: Sequence[str]) -> str:
    if key in NEEDLESS_KEYS:
        return f"unknown key {show(key)}. Remove it: {NEEDLESS_KEYS[key]}."
    advice = advice_on_name(key)
    if advice and key not in KEYS and key not in ALIASES:
        return f"unknown key {show(key)}. {advice}"
    parameters = ALIASES | {name: name for name in PARAMETERS}
    return unknown("key", key, known, {name: f"{own}, under parameters" for name, own in parameters.items()} | KEYS)


def refuse_misplaced(parameter: Any, keys: Sequence[str]) -> None:
    """Refuse a key of the whole sweep that stands under `parameters`."""
    if parameter == "track":  # CleanRL's is for W&B, and is answered as its other names are
        return
    if parameter in keys or parameter in KEYS:
        key = KEYS.get(parameter, parameter)
        where = "" if "under" in key else ", at the top of the file"
        raise InputError(f"unknown parameter {show(parameter)}: it is the same for every setting. Give {key}{where}.")


def refuse_kwarg(name: Any, declared: Declarations, env: Any) -> None:
    """Refuse an unknown parameter as usual. Where it may be an argument of the user's class, say where those go."""
    try:
        declared.named(name)
    except InputError as error:
        takes_kwargs = isinstance(env, Mapping) and env.keys() & {"python", "kwargs"}
        is_kwarg = takes_kwargs and isinstance(env.get("kwargs"), Mapping) and name in env["kwargs"]
        if not is_kwarg and (not takes_kwargs or "Did you mean" in str(error)):
            raise
        raise InputError(
            f"{error} If it is an argument of the environment, give its values under conditions, where each is a "
            f"problem of its own, or as env_{name}, where it changes only how agents train."
        ) from None


@contextmanager
def suggesting(key: str, value: Any) -> Iterator[None]:
    """Add the value's equivalent, if it has one, to a refusal of it that is raised within."""
    try:
        yield
    except InputError as error:
        if equivalent := VALUES.get(key, {}).get(str(value).lower()):
            raise InputError(f"{error} Did you mean {equivalent}?") from None
        raise
