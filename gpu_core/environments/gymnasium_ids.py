"""Making a Gymnasium environment from its id."""

from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator, parse_env_id
from gymnasium.envs.toy_text import FrozenLakeEnv

from gpu_core.environments.games.repeated import GAMES
from gpu_core.environments.tables.sources.builtin import BUILT_IN
from gpu_core.environments.tables.sources.lakes import check_lake_options
from gpu_core.environments.tables.table import TIME_LIMIT
from gpu_core.environments.user_code import check_arguments, reporting_errors
from gpu_core.environments.user_files import import_user_module
from gpu_core.errors import InputError
from gpu_core.validation import show, unknown

KNOWN_IDS = (
    "FrozenLake-v1",
    "FrozenLake8x8-v1",
    "CliffWalking-v1",
    "CliffWalkingSlippery-v1",
    "Taxi-v4",
    *BUILT_IN,
    "CartPole-v1",
    "MountainCar-v0",
    "Acrobot-v1",
    *GAMES,
)


def make_environment(reference: str, kwargs: dict[str, Any], folder: Path) -> gymnasium.Env[Any, Any]:
    """Make the environment that `reference` names. It is an id, or module:id for a module that registers one."""
    module, _, env_id = reference.rpartition(":")
    if module:
        with reporting_errors(f"env is {reference!r}", folder):
            import_user_module(module, folder)
    if env_id not in gymnasium.registry:
        aliases = {env_id.lower().replace("-", "_"): _likely_id(env_id)}
        raise InputError(f"env: {unknown('id', env_id, KNOWN_IDS, aliases)}")
    try:
        return _make(env_id, kwargs)
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"env {env_id} with kwargs {show(kwargs)} could not be made: {error}") from error


def _make(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """Check the arguments, and make a registered environment that renders nothing."""
    entry_point = gymnasium.spec(env_id).entry_point
    creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    options = {name: value for name, value in kwargs.items() if name != "render_mode"}
    limit = options.pop("max_episode_steps", None)
    check_arguments(creator, options)
    if creator is FrozenLakeEnv:
        options = check_lake_options(options)
    if limit is not None:
        limit = TIME_LIMIT.check("env.kwargs.max_episode_steps", limit)
    return gymnasium.make(env_id, max_episode_steps=limit, disable_env_checker=True, **options)


def _likely_id(env_id: str) -> str:
    """Return the registered id that has the same name, whatever its version, or an empty text if none has."""
    name = env_id.lower().rpartition("/")[2].split("-v")[0]
    preferences = {}
    for registered in gymnasium.registry:
        namespace, registered_name, version = parse_env_id(registered)
        if registered_name.lower() == name:
            # One with no namespace comes first, since Gymnasium's `tabular/` ones need JAX. Then the newest does.
            preferences[registered] = (namespace is None, version or 0)
    return max(preferences, key=preferences.__getitem__, default="")
