"""A checked sweep."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpu_core import protocol
from gpu_core.errors import InputError, unknown
from gpu_core.metrics import METRICS, TARGET_METRICS
from gpu_core.parameters import PARAMETERS, declaration
from gpu_core.validation import FLOAT32, UNIT, Choice, Number, refusal
from sweeps.spec.document import Document
from sweeps.spec.parameter_values import Axis, read_axis

MOST_SETTINGS = 2**20
MOST_TPE_SAMPLES = 5_000  # beyond this Optuna takes longer than the training
MOST_ENVIRONMENTS = 100
MOST_BLOCKS = 10_000
Block = dict[str, Axis]

# The keys that hold one value: what each may be, and its default.
SCALARS: dict[str, tuple[Number | Choice, Any]] = {
    "steps": (protocol.BUDGET, None),
    "episodes": (protocol.BUDGET, None),
    "seeds": (protocol.SEEDS, 32),
    "method": (Choice(("grid", "random", "sobol", "tpe")), "grid"),
    "samples": (Number(1, MOST_SETTINGS, integer=True), None),
    "metric": (Choice(tuple(METRICS)), "greedy_return"),
    "random_seed": (protocol.RANDOM_SEED, 0),
    "curve_points": (protocol.POINTS, 50),
    "eval_points": (protocol.POINTS, 10),
    "eval_gamma": (UNIT, None),
    "eval_horizon": (protocol.HORIZON, None),
    "target": (FLOAT32, None),
}
PROTOCOL_KEYS = (
    "steps",
    "episodes",
    "random_seed",
    "curve_points",
    "eval_points",
    "eval_gamma",
    "eval_horizon",
    "target",
)
KEYS = ("name", "env", *SCALARS, "halving", "confirm", "parameters", "track")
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
    halving: bool
    confirm: dict[str, int] | None  # the counts given; None for off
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
    target: float | None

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
            "halving": "seeds" if self.halving else False,
            "confirm": self.confirm is not None and (self.confirm or True),
            "parameters": blocks if len(blocks) > 1 else blocks[0],
            "track": {"runs": self.track_runs},
        }


def _plain(value: Any) -> Any:
    """For JSON. An object given from Python is only named: the folder keeps its table."""
    value = value.tolist() if hasattr(value, "tolist") else value
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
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
    for key, (allowed, default) in SCALARS.items():
        with document.at(key):
            unset = key not in values or (values[key] is None and default is None)
            scalars[key] = default if unset else allowed.check(key, values[key])
    with document.at("samples"):
        if scalars["method"] == "grid" and scalars["samples"] is not None:
            raise InputError(f"samples is {scalars['samples']}, but method grid takes none. Add method: random.")
        if scalars["method"] == "tpe" and (scalars["samples"] or 0) > MOST_TPE_SAMPLES:
            raise refusal("samples", scalars["samples"], f"at most {MOST_TPE_SAMPLES:,} for tpe; sobol takes more")
    with document.at("metric"):
        if scalars["metric"] in TARGET_METRICS and scalars["target"] is None:
            raise InputError(f"metric is '{scalars['metric']}', which needs target, a greedy return.")
    with document.at("halving"):
        halving = values.get("halving", False)
        if halving not in ("seeds", "off", None) and halving is not False:
            raise refusal("halving", halving, "seeds or off")
    with document.at("confirm"):
        confirm = _read_confirm(values.get("confirm", True))
    with document.at("method"):
        if scalars["method"] != "grid" and scalars["samples"] is None:
            raise InputError(f"method is '{scalars['method']}', which needs samples, {SCALARS['samples'][0]}.")
    with document.at("name"):
        name = values.get("name", document.stem)
        if not isinstance(name, str | int | float) or not 0 < len(str(name).strip()) <= 200:
            raise refusal("name", name, "text of 1 to 200 characters")
    with document.at("env"):
        env = values.get("env")
        environments = list(env) if isinstance(env, list | tuple) else [env]
        if env is None or not 0 < len(environments) <= MOST_ENVIRONMENTS:
            raise refusal("env", env, f"an environment, such as FrozenLake-v1, or a list of 1 to {MOST_ENVIRONMENTS}")
    with document.at("track"):
        track_runs = read_runs("track.runs", read_options("track", values.get("track", {}), ("runs",)).get("runs", 99))
    with document.at("parameters"):
        given, on_grid = values.get("parameters"), scalars["method"] == "grid"
        if not isinstance(given, list):
            blocks = [_read_block(document, ("parameters",), given, on_grid)]
        elif 0 < len(given) <= MOST_BLOCKS:
            blocks = [_read_block(document, ("parameters", at), each, on_grid) for at, each in enumerate(given)]
        else:
            raise refusal("parameters", given, f"a block, or a list of 1 to {MOST_BLOCKS:,}")
    return Sweep(str(name), environments, blocks, track_runs, halving == "seeds", confirm, **scalars)


def _read_confirm(given: Any) -> dict[str, int] | None:
    if isinstance(given, bool) or given in ("on", "off"):
        return {} if given in (True, "on") else None
    counts = {"top": Number(1, 4096, integer=True), "seeds": protocol.SEEDS, "final_seeds": protocol.SEEDS}
    if not isinstance(given, Mapping):
        raise refusal("confirm", given, f"true, false, or a mapping with {', '.join(counts)}")
    options = read_options("confirm", given, tuple(counts))
    return {name: counts[name].check(f"confirm.{name}", value) for name, value in options.items()}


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
