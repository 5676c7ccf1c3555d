"""`qsweep watch`: a GIF of the saved policy of a results folder."""

import warnings
from pathlib import Path
from typing import Any

import analysis
from analysis import Results
from analysis.format import Folder, read_header, reading_outputs
from analysis.stored_policies import environment_file
from gpu_core import InputError, Table, load_environment
from gpu_core.parameters import Declarations
from gpu_core.validation import Number, refusal, typed_path
from sweeps.environments import Loaded, environment_of
from sweeps.films import Film, Length, shoot, write_film
from sweeps.project_code import ProjectCode, was_an_object
from sweeps.replay import scoring_keys, stored_protocol

EPISODES = Number(1, 100, integer=True)
MOST_FRAMES = 600


def _load_again(code: ProjectCode, index: int) -> Loaded:
    """Load the environment that scored the agents. The folder holds all of a grid, and any other needs its code."""
    results = code.results
    name = results.environments[index]
    keys = scoring_keys(results.summary, index)
    with reading_outputs():
        path = environment_file(results.folder, results.summary, index)
        if read_header(path)["grid"]:
            with path.open("rb") as file:
                return Table.read(file)
    if was_an_object(keys):
        raise InputError(
            f"env {name} was given as an object, which the folder cannot hold. Give it again, as in "
            "sweeps.watch(results, environment=...)."
        )
    return code.environment(keys, name, None)


def film_of(
    results: Results,
    env: str | None,
    group: Any,
    episodes: int,
    base_dir: str | Path | None = None,
    environment: Any = None,
) -> Film:
    length = Length(EPISODES.check("episodes", episodes), MOST_FRAMES)
    policy = results.policy(env, group=group)
    name = results.environment(env) or policy.description["env"]
    index = results.environments.index(name)
    code = ProjectCode.of(results, base_dir)
    with code.as_current_folder():
        if environment is None:
            loaded = _load_again(code, index)
        else:
            loaded = load_environment(environment, random_seed=results.summary["sweep"]["random_seed"])
        # It is not refused, since `render` is often written only once there is something to watch.
        if loaded.digest != results.summary["environments"][index]["table"]:
            warnings.warn(f"env {name} has been changed since the sweep, and is shown as it is now.", stacklevel=3)
        drawn = environment_of(loaded, stored_protocol(results, index), Declarations())
        if not drawn.can_play(policy):
            raise InputError(f"env {name} now has other observations or actions than the policy was trained with.")
        return shoot(drawn.moments(policy), length)


def film_path(results: Results, out: str | Path | None) -> Path:
    if out is None:
        return Folder(results.folder).watched
    path = typed_path(out)
    if path.is_dir():
        return Folder(path).watched
    if path.suffix.lower() != ".gif":
        raise refusal("out", str(out), "a file whose name ends in .gif")
    return path


def watch(
    results: Results | str | Path,
    out: str | Path | None = None,
    *,
    env: str | None = None,
    group: Any = None,
    episodes: int = 3,
    base_dir: str | Path | None = None,
    environment: Any = None,
) -> Path:
    """Film episodes of a sweep's saved policy, as `qsweep watch` does.

    Args:
        results: A sweep's `analysis.Results`, or its folder.
        out: The GIF to write. By default `watch.gif`, in the results folder.
        env: The environment's name, which is needed where there are several.
        group: For that group's winner, as `Results.policy` takes it.
        episodes: How many to show.
        base_dir: A copy of the project, for the environment's code. By default it is sought where the sweep ran.
        environment: The sweep's `env` again, where that held an object, which a results folder cannot.

    Returns:
        The GIF's path. Raises `gpu_core.InputError`, which says what is needed, where it cannot be drawn.

    Example:
        >>> watch(results, "lake.gif").name
        'lake.gif'
    """
    loaded = results if isinstance(results, Results) else analysis.load(results)
    path = film_path(loaded, out)
    write_film(film_of(loaded, env, group, episodes, base_dir, environment), path)
    return path
