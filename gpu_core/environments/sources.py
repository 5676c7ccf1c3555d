"""Finding what builds an environment, from its id, map, file, payoffs or Python."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gpu_core.environments.games.repeated import GAMES, game_from_payoffs
from gpu_core.environments.keys import must_be_stepped, source_of
from gpu_core.environments.tables.sources.arrays import table_from_npz
from gpu_core.environments.tables.sources.builtin import BUILT_IN
from gpu_core.environments.tables.sources.grids import table_from_map
from gpu_core.environments.user_code import builder_from_python, check_arguments
from gpu_core.validation import refusal, typed_path

Builder = Callable[[], Any]


def find_builder(env: Mapping[str, Any], folder: Path) -> Builder:
    """Return what makes the table, the game or the user's object. A source's libraries are imported only for it."""
    source = source_of(env)
    value = env[source]
    kwargs = dict(env.get("kwargs") or {})
    if source == "python":
        return builder_from_python(str(value) if isinstance(value, Path) else value, kwargs, folder)
    if source == "map":
        return _checked_call(table_from_map, [value], kwargs)
    if source == "payoffs":
        return _checked_call(game_from_payoffs, [value], kwargs)
    if not isinstance(value, str | Path):
        raise refusal(f"env.{source}", value, "text")
    if source == "file":
        return _from_file(folder / typed_path(str(value).replace("\\", "/")), kwargs)
    return _from_id(str(value), kwargs, folder, must_be_stepped(env))


def _from_file(path: Path, kwargs: dict[str, Any]) -> Builder:
    if path.suffix.lower() == ".npz":
        return _checked_call(table_from_npz, [path], kwargs)
    from gpu_core.environments.tables.sources.csv_tables import table_from_csv

    return _checked_call(table_from_csv, [path], kwargs)


def _from_id(name: str, kwargs: dict[str, Any], folder: Path, is_stepped: bool) -> Builder:
    if name in GAMES:
        return _checked_call(GAMES[name], [], kwargs)
    # Our Blackjack is a table alone, so Gymnasium's is the one to step.
    needs_gymnasiums = is_stepped and name == "Blackjack-v1"
    if name in BUILT_IN and not needs_gymnasiums:
        return _checked_call(BUILT_IN[name], [], kwargs)
    from gpu_core.environments.gymnasium_ids import make_environment

    return partial(make_environment, name, kwargs, folder)


def _checked_call(function: Callable[..., Any], arguments: list[Any], kwargs: dict[str, Any]) -> Builder:
    check_arguments(function, kwargs)
    return partial(function, *arguments, **kwargs)
