"""Making a Gymnasium environment from its id."""

from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator, parse_env_id
from gymnasium.envs.toy_text import FrozenLakeEnv

from gpu_core.environments.games.repeated import GAMES
from gpu_core.environments.tables.builtin import BUILT_IN
from gpu_core.environments.tables.lakes import check_lake_options
from gpu_core.environments.tables.table import TIME_LIMIT
from gpu_core.environments.user_code import check_arguments, import_user_module, reporting_errors
from gpu_core.errors import InputError
from gpu_core.validation import show, unknown

KNOWN_IDS: tuple[str, ...] = (
    "FrozenLake-v1",
    "FrozenLake8x8-v1",
    "CliffWalking-v1",
    "CliffWalkingSlippery-v1",
    "Taxi-v4",
    *BUILT_IN,
)
KNOWN_IDS += ("CartPole-v1", "MountainCar-v0", "Acrobot-v1", *GAMES)


def _likely_id(env_id: str) -> str:
    """The newest of the same name. One with no namespace comes first: Gymnasium's `tabular/` ones need JAX."""
    name = env_id.lower().rpartition("/")[2].split("-v")[0]
    namesakes = [each for each in gymnasium.registry if parse_env_id(each)[1].lower() == name]
    return max(namesakes, key=lambda each: ("/" not in each, parse_env_id(each)[2] or 0), default="")


def make_environment(reference: str, kwargs: dict[str, Any], folder: Path) -> Any:
    """`reference` is an id, or module:id for a module that registers it."""
    module, _, env_id = reference.rpartition(":")
    if module:
        with reporting_errors(f"env is {reference!r}", folder):
            import_user_module(module, folder)
    if env_id not in gymnasium.registry:
        aliases = {env_id.lower().replace("-", "_"): _likely_id(env_id)}
        raise InputError(f"env: {unknown('id', env_id, KNOWN_IDS, aliases)}")
    try:
        entry = gymnasium.spec(env_id).entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        options = {name: value for name, value in kwargs.items() if name != "render_mode"}
        limit = options.pop("max_episode_steps", None)
        check_arguments(creator, options)
        if creator is FrozenLakeEnv:
            options = check_lake_options(options)
        limit = None if limit is None else TIME_LIMIT.check("env.kwargs.max_episode_steps", limit)
        return gymnasium.make(env_id, max_episode_steps=limit, disable_env_checker=True, **options)
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"env {env_id} with kwargs {show(kwargs)} could not be made: {error}") from error
