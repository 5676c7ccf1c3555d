"""A checked sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpu_core import protocol
from gpu_core.domains import UNIT, Choice, Number, refusal
from gpu_core.errors import InputError, unknown
from gpu_core.metrics import METRICS
from gpu_core.parameters import PARAMETERS, declaration
from sweeps.spec.axes import Axis, read_axis
from sweeps.spec.document import Document

MOST_SETTINGS = 2**20
Block = dict[str, Axis]

# The keys that hold one value: what each may be, and its default.
SCALARS: dict[str, tuple[Number | Choice, Any]] = {
    "steps": (protocol.BUDGET, None),
    "episodes": (protocol.BUDGET, None),
    "seeds": (protocol.SEEDS, 32),
    "method": (Choice(("grid", "random")), "grid"),
    "samples": (Number(1, MOST_SETTINGS, integer=True), None),
    "metric": (Choice(tuple(METRICS)), "greedy_return"),
    "random_seed": (protocol.RANDOM_SEED, 0),
    "curve_points": (protocol.POINTS, 50),
    "eval_points": (protocol.POINTS, 10),
    "eval_gamma": (UNIT, None),
    "eval_horizon": (protocol.HORIZON, None),
}
PROTOCOL_KEYS = ("steps", "episodes", "random_seed", "curve_points", "eval_points", "eval_gamma", "eval_horizon")
KEYS = ("name", "env", *SCALARS, "parameters", "track")
ALIASES = {
    "seed": "seeds (agents per setting) or random_seed (the key of the random streams)",
    **dict.fromkeys(("environment", "env_id", "env_name"), "env"),
    **dict.fromkeys(("params", "hyperparameters", "param_space"), "parameters"),
    **dict.fromkeys(("num_samples", "n_trials", "trials", "run_cap"), "samples"),
    **dict.fromkeys(("timesteps", "total_timesteps"), "steps"),
    **dict.fromkeys(("time_limit", "max_steps", "max_episode_steps"), "time_limit, under env"),
    **{name: f"{name}, under parameters" for name in PARAMETERS},
}


@dataclass(frozen=True)
class Sweep:
    name: str
    environments: list[Any]  # as written
    blocks: list[Block]
    track_runs: int | str
    steps: int | None
    episodes: int | None
    seeds: int
    method: str
    samples: int | None
    metric: str
    random_seed: int
    curve_points: int
    eval_points: int
    eval_gamma: float | None
    eval_horizon: int | None

    def protocol_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in PROTOCOL_KEYS}

    def written(self) -> dict[str, Any]:
        """As a sweep file with every default filled in."""
        blocks = [{name: axis.written() for name, axis in block.items()} for block in self.blocks]
        environments = [_plain(env) for env in self.environments]
        return {
            "name": self.name,
            "env": environments if len(environments) > 1 else environments[0],
            **{key: getattr(self, key) for key in SCALARS if getattr(self, key) is not None},
            "parameters": blocks if len(blocks) > 1 else blocks[0],
            "track": {"runs": self.track_runs},
        }


def _plain(value: Any) -> Any:
    """For JSON. An object given from Python is only named: the folder keeps its table."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if value is None or isinstance(value, str | int | float) else f"<{type(value).__name__}>"


def read_sweep(document: Document) -> Sweep:
    values = document.values
    for key in values:
        with document.at(key):
            if key not in KEYS:
                raise InputError(unknown("key", key, KEYS, ALIASES))
    scalars = {}
    for key, (domain, default) in SCALARS.items():
        with document.at(key):
            unset = key not in values or (values[key] is None and default is None)
            scalars[key] = default if unset else domain.check(key, values[key])
    with document.at("samples"):
        if scalars["method"] == "grid" and scalars["samples"] is not None:
            raise InputError(f"samples is {scalars['samples']}, but method grid takes none. Add method: random.")
    with document.at("method"):
        if scalars["method"] != "grid" and scalars["samples"] is None:
            raise InputError(f"method is '{scalars['method']}', which needs samples, {SCALARS['samples'][0]}.")
    with document.at("name"):
        name = values.get("name", document.stem)
        if not isinstance(name, str | int | float) or not 0 < len(str(name).strip()) <= 200:
            raise refusal("name", name, "text of 1 to 200 characters")
    with document.at("env"):
        env = values.get("env")
        if env is None or (isinstance(env, list) and not env):
            raise refusal("env", env, "an environment, such as FrozenLake-v1")
    with document.at("track"):
        track_runs = read_runs("track.runs", read_options("track", values.get("track", {}), ("runs",)).get("runs", 99))
    with document.at("parameters"):
        blocks = [_read_block(document, ("parameters",), values.get("parameters"), scalars["method"] == "grid")]
    return Sweep(str(name), [env], blocks, track_runs, **scalars)


def read_options(key: str, given: Any, names: tuple[str, ...]) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise refusal(key, given, f"a mapping with {', '.join(names)}")
    for name in given:
        if name not in names:
            raise InputError(f"{key}: {unknown('key', name, names)}")
    return given


def read_runs(key: str, runs: Any) -> int | str:
    try:
        return runs if runs == "all" else Number(0, MOST_SETTINGS, integer=True).check(key, runs)
    except InputError:
        raise refusal(key, runs, f"all, or a whole number from 0 to {MOST_SETTINGS:,}") from None


def _read_block(document: Document, path: tuple[Any, ...], given: Any, on_grid: bool) -> Block:
    if not isinstance(given, Mapping | None):
        raise refusal("parameters", given, "a mapping from names to values, lists or ranges")
    block = {}
    for name, values in (given or {}).items():
        with document.at(*path, name):
            block[name] = read_axis(declaration(name), values, on_grid)
    # In the order of declaration, so that the order of the file's lines changes nothing.
    return {name: block[name] for name in PARAMETERS if name in block}
