"""A checked sweep."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from gpu_core import InputError
from gpu_core.engine import (
    ALIASES,
    BUDGET,
    EVAL_EPISODES,
    HORIZON,
    METRICS,
    POINTS,
    RANDOM_SEED,
    SEEDS,
    UserLearners,
    check_info,
    check_keys,
    is_bare_table,
)
from gpu_core.parameters import Declarations
from gpu_core.validation import FLOAT32, UNIT, Choice, Number, refusal, unknown
from sweeps.search.space import MOST_BLOCKS, MOST_SETTINGS, Axis, Block, Computed, SearchOptions, Values
from sweeps.spec import equivalents
from sweeps.spec.baselines import check_baselines, function_or_file
from sweeps.spec.conditions import Condition, Conditions, check_count, read_conditions
from sweeps.spec.document import Document
from sweeps.spec.own_metrics import read_constraints, read_metric
from sweeps.spec.parameter_values import read_axis
from sweeps.spec.places import Places, laid_over
from sweeps.spec.searchers import names_searcher, read_searcher
from sweeps.spec.training_choices import TrainingChoices, read_choices
from sweeps.spec.tune_spaces import sampling_function
from sweeps.spec.tuned_baselines import is_tuned, with_lists

MOST_TPE_SAMPLES = 5_000  # beyond this Optuna takes longer than the training
MOST_ENVIRONMENTS = 100
DEFAULT_RUNS = 99  # with their parent, they fill one page of MLflow's UI

# The keys that hold one value: what each may be, and its default.
SCALARS: dict[str, tuple[Number | Choice, Any]] = {
    "steps": (BUDGET, None),
    "episodes": (BUDGET, None),
    "seeds": (SEEDS, 32),
    "method": (Choice(("grid", "random", "sobol", "tpe")), "grid"),
    "samples": (Number(1, MOST_SETTINGS, integer=True), None),
    "random_seed": (RANDOM_SEED, 0),
    "curve_points": (POINTS, 50),
    "eval_points": (POINTS, 10),
    "eval_gamma": (UNIT, None),
    "eval_horizon": (HORIZON, None),
    "target": (FLOAT32, None),
    "eval_episodes": (EVAL_EPISODES, None),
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
    "eval_episodes",
)
KEYS = ("name", "env", *SCALARS, "halving", "confirm", "parameters", "track", "base_dir", "group_by", "baselines")
KEYS += ("metric", "goal", "conditions", "scale", "eval_env", "test_env", "info", "constraints")
SCALES = Choice(("percentile", "optimum"))


class Problem(NamedTuple):
    """One of a sweep's environments, before it is built."""

    listed: Any  # its entry under `env`
    condition: Condition  # empty in a sweep without conditions


@dataclass(frozen=True)
class Sweep(SearchOptions):
    name: str
    environments: list[Any]  # as written
    conditions: Conditions | None
    eval_env: Any  # these three as written, or None
    test_env: Any
    info: Mapping[str, str] | None
    choices: TrainingChoices
    scale: str
    written_method: Any
    baselines: dict[str, Any]  # as written
    learner_caveats: list[str]
    track_runs: int | str
    steps: int | None
    episodes: int | None
    curve_points: int
    eval_points: int
    eval_gamma: float | None
    eval_horizon: int | None
    target: float | None
    eval_episodes: int | None

    @property
    def reads_files(self) -> bool:
        """Whether it names a file or a module, which is looked for beside the sweep file."""
        return (
            any(algorithm.digest for algorithm in self.declared.algorithms.values())
            or isinstance(self.written_method, Mapping)
            or any(isinstance(function_or_file(given), str | os.PathLike) for given in self.baselines.values())
            or any(_names_file(key, value) for env in self._all_keys() for key, value in env.items())
        )

    def _all_keys(self) -> list[Mapping[str, Any]]:
        """Return the keys of each environment that it names."""
        others = [env for env in (self.eval_env, self.test_env) if env is not None]
        return [env if isinstance(env, Mapping) else check_keys(env) for env in (*self.environments, *others)]

    def places_of(self, problem: Problem) -> Places:
        keys = {"eval_env": self.eval_env, "test_env": self.test_env, "info": self.info}
        return Places.of(problem.listed, problem.condition, keys, self.choices.kwargs)

    @cached_property
    def problems(self) -> list[Problem]:
        """Each entry under `env`, in each condition."""
        conditions = self.conditions.crossed() if self.conditions else [{}]
        return [Problem(env, condition) for env in self.environments for condition in conditions]

    def protocol_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in PROTOCOL_KEYS}

    def _written_axis(self, name: str, axis: Axis) -> Any:
        if not isinstance(axis, Values):
            return axis.written()
        if name in self.choices.allowed:
            return _plain(self.choices.written(name, axis))
        return replace(axis, values=self.declared[name].as_given(axis.values)).written()

    def written(self) -> dict[str, Any]:
        """Return it as a sweep file with every default filled in."""
        blocks = []
        for block, computed in zip(self.blocks, self.computed, strict=True):
            axes = {name: self._written_axis(name, axis) for name, axis in block.items()}
            blocks.append(axes | dict.fromkeys(computed, "<sample_from>"))
        environments = [_plain(_without_table(env)) for env in self.environments]
        written = {
            "name": self.name,
            "env": environments if len(environments) > 1 else environments[0],
            **{key: getattr(self, key) for key in SCALARS if getattr(self, key) is not None},
            "method": self.written_method,
            "metric": self.metric,
            "halving": "seeds" if self.halving else False,
            "confirm": self.confirm if self.confirm else self.confirm is not None,  # the counts, or else on or off
            "parameters": blocks if len(blocks) > 1 else blocks[0],
            "track": {"runs": self.track_runs},
        }
        if self.conditions:
            written["conditions"] = self.conditions.written()
        for key in ("eval_env", "test_env"):
            if getattr(self, key) is not None:
                written[key] = _plain(_without_table(getattr(self, key)))
        for key in ("goal", "info", "constraints"):
            if getattr(self, key):
                written[key] = _plain(getattr(self, key))
        if self.scale != "percentile":
            written["scale"] = self.scale
        if self.group_by:
            written["group_by"] = list(self.group_by)
        if self.baselines:
            written["baselines"] = {name: _named(baseline) for name, baseline in self.baselines.items()}
        return written


def _names_file(key: str, value: Any) -> bool:
    """Say whether this key of an environment names a file or a module."""
    if not isinstance(value, str | os.PathLike):
        return False
    return key in ("file", "python") or (key == "id" and ":" in str(value)) or str(value).endswith(".npy")


def _named(policy: Any) -> Any:
    if is_tuned(policy):
        return _plain(with_lists(policy))
    return os.fspath(policy) if isinstance(policy, str | os.PathLike) else f"<{type(policy).__name__}>"


def _without_table(env: Any) -> Any:
    """Return the environment with any `P` only named, as other objects are: JSON would turn its states into text."""
    if is_bare_table(env):
        return f"<{type(env).__name__}>"
    return {**env, "python": _without_table(env["python"])} if isinstance(env, Mapping) and "python" in env else env


def _plain(value: Any) -> Any:
    """Return the value fit for JSON. An object given from Python is only named: the folder keeps its table."""
    value = value.tolist() if hasattr(value, "tolist") else value
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else f"<{type(value).__name__}>"


def read_sweep(document: Document) -> Sweep:
    """Check a sweep. It is refused with every problem that it has, so that they can all be mended at once."""
    values = document.values
    found: dict[str, Any] = {"searcher": None}
    for key in values:
        with document.at(key):
            if key not in KEYS:
                raise InputError(equivalents.unknown_key(key, KEYS))
    for key in SCALARS:
        with document.at(key):
            if key == "method" and names_searcher(values.get(key)):
                found["searcher"], found["written_method"] = read_searcher(values[key], document.folder)
                found[key] = "searcher"
            else:
                found[key] = _read_scalar(key, values)
    with document.at("metric"):
        metric = values.get("metric", "greedy_return")
        found["metric"], found["goal"] = read_metric(metric, values.get("goal"), values.get("info"))
    _check_together(document, found)
    with document.at("constraints"):
        found["constraints"] = read_constraints(values.get("constraints"), values.get("info"))
    with document.at("info"):
        check_info(values.get("info"))
        found["info"] = values.get("info")
    for key in ("eval_env", "test_env"):
        found[key] = values.get(key)
    with document.at("halving"):
        found["halving"] = _read_halving(values.get("halving", False))
    with document.at("confirm"):
        found["confirm"] = _read_confirm(values.get("confirm", True))
    with document.at("name"):
        found["name"] = _read_name(values.get("name", document.stem))
    with document.at("env"):
        found["environments"] = _read_environments(values.get("env"))
    for key in ("eval_env", "test_env"):
        with document.at(key):
            _check_other_environment(key, found)
    with document.at("conditions"):
        found["conditions"] = read_conditions(values.get("conditions"), document.written.get("conditions"))
        _check_conditions(found)
    with document.at("scale"):
        found["scale"] = SCALES.check("scale", values.get("scale", "percentile"))
    with document.at("track"):
        track = read_options("track", values.get("track", {}), ("runs",))
        found["track_runs"] = read_runs("track.runs", track.get("runs", DEFAULT_RUNS))
    with document.at("parameters"):
        learners = UserLearners(document.folder)
        blocks = _with_learners_named(values.get("parameters"), learners)
        listed = blocks if isinstance(blocks, list) else [blocks]
        names = [name for block in listed if isinstance(block, Mapping) for name in block]
        found["declared"] = learners.declarations(names)
        found["learner_caveats"] = learners.caveats
        on_grid = found.get("method") == "grid"
        choices = read_choices(listed, document.written.get("parameters"), found["declared"], on_grid)
        found["choices"] = choices
        if choices.names:
            found["declared"] = found["declared"].with_environments(choices.allowed)
            blocks = _with_choices_as_columns(blocks, choices, on_grid)
        read = _read_blocks(document, blocks, found["declared"], on_grid)
        found["blocks"] = [block for block, _ in read]
        found["computed"] = [computed for _, computed in read]
    with document.at("group_by"):
        found["group_by"] = _read_group_by(values.get("group_by"), found.get("declared"), found.get("conditions"))
    with document.at("baselines"):
        found["baselines"] = check_baselines({} if values.get("baselines") is None else values["baselines"])
    if document.problems:
        # An id is quick to try. Any other environment is built only from a file with no problem.
        for env in found.get("environments", ()):
            with document.at("env"):
                name = check_keys(env).get("id")
                if isinstance(name, str) and ":" not in name:
                    document.variables.load_environment(env, document.folder)
    document.refuse_problems()
    found.setdefault("written_method", found["method"])
    return Sweep(**found)


def _read_scalar(key: str, values: Mapping[str, Any]) -> Any:
    allowed, default = SCALARS[key]
    if key not in values or (values[key] is None and default is None):
        return default
    with equivalents.suggesting(key, values[key]):
        return allowed.check(key, values[key])


def _check_other_environment(key: str, found: Mapping[str, Any]) -> None:
    other = found[key]
    if other is None:
        return
    if isinstance(other, list | tuple) and not is_bare_table(other):
        raise refusal(key, other, "keys to lay over env's, such as {kwargs: {year: 2024}}, or one other environment")
    try:
        for env in found.get("environments", ()):
            laid_over(check_keys(env), other, {})
    except InputError as error:
        raise InputError(f"in {key}, {error}") from error


def _with_choices_as_columns(given: Any, choices: TrainingChoices, on_grid: bool) -> Any:
    if isinstance(given, list):
        return [_with_choices_as_columns(block, choices, on_grid) for block in given]
    if not isinstance(given, Mapping):
        return given
    return {**given, **{name: choices.for_column(name, given[name], on_grid) for name in choices.names}}


def _check_together(document: Document, found: Mapping[str, Any]) -> None:
    """Check the keys that depend on each other. One that is missing from `found` has been refused already."""
    method = found.get("method")
    samples = found.get("samples")
    with document.at("episodes"):
        if "steps" in found and "episodes" in found and (found["steps"] is None) == (found["episodes"] is None):
            given = "both are given" if found["steps"] else "neither is given"
            raise InputError(f"give exactly one of steps and episodes: {given}.")
    with document.at("samples"):
        if method == "grid" and samples is not None:
            raise InputError(f"samples is {samples}, but method grid takes none. Add method: random.")
        if method == "tpe" and (samples or 0) > MOST_TPE_SAMPLES:
            raise refusal("samples", samples, f"at most {MOST_TPE_SAMPLES:,} for tpe; sobol takes more")
    with document.at("method"):
        if method not in (None, "grid") and "samples" in found and samples is None:
            raise InputError(f"method is '{method}', which needs samples, {SCALARS['samples'][0]}.")
    with document.at("metric"):
        needs_target = found.get("metric") in METRICS and "target" in METRICS[found["metric"]].depends_on
        if needs_target and "target" in found and found["target"] is None:
            raise InputError(f"metric is '{found['metric']}', which needs target, a greedy return.")


def _check_conditions(found: Mapping[str, Any]) -> None:
    if not found["conditions"]:
        return
    check_count(len(found["conditions"].crossed()) * len(found.get("environments", ())))
    if found["searcher"] is not None:
        raise InputError(
            "conditions are different problems, which one searcher cannot serve. Use method: tpe, which searches each "
            "by itself, or sobol."
        )


def _read_group_by(given: Any, declared: Declarations | None, conditions: Conditions | None) -> tuple[str, ...]:
    """Read the names to group by. `declared` is None where the parameters have been refused already."""
    if given is None or declared is None:
        return ()
    names = given if isinstance(given, list | tuple) else [given]
    if conditions:
        for name in conditions.names:
            if name in names and name in declared:
                raise InputError(f"group_by has {name}, which is both a parameter and a condition. Rename the kwarg.")
        # Each condition has winners of its own in any case.
        names = [name for name in names if name not in ("env", *conditions.names)]
    known = ["env", *declared]
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise InputError(f"group_by: {unknown('parameter', name, known, ALIASES)}")
    return tuple(dict.fromkeys(names))


def _read_halving(given: Any) -> bool:
    if given not in ("seeds", "off", None) and given is not False:
        raise refusal("halving", given, "seeds or off")
    return bool(given == "seeds")


def _read_name(given: Any) -> str:
    if not isinstance(given, str | int | float) or not 0 < len(str(given).strip()) <= 200:
        raise refusal("name", given, "text of 1 to 200 characters")
    return str(given)


def _read_environments(given: Any) -> list[Any]:
    environments = list(given) if isinstance(given, list | tuple) and not is_bare_table(given) else [given]
    if given is None or not 0 < len(environments) <= MOST_ENVIRONMENTS:
        raise refusal("env", given, f"an environment, such as FrozenLake-v1, or a list of 1 to {MOST_ENVIRONMENTS}")
    for env in environments:
        check_keys(env)
    return environments


def _with_learners_named(given: Any, learners: UserLearners) -> Any:
    """Load the user's learners, and name them. They come first, since they say which other parameters there are."""
    if isinstance(given, list):
        return [_with_learners_named(block, learners) for block in given]
    return learners.named_in(given) if isinstance(given, Mapping) else given


def _read_blocks(document: Document, given: Any, declared: Declarations, on_grid: bool) -> list[tuple[Block, Computed]]:
    if not isinstance(given, list):
        return [_read_block(document, ("parameters",), given, declared, on_grid)]
    if not 0 < len(given) <= MOST_BLOCKS:
        raise refusal("parameters", given, f"a block, or a list of 1 to {MOST_BLOCKS:,}")
    return [_read_block(document, ("parameters", at), block, declared, on_grid) for at, block in enumerate(given)]


def _read_confirm(given: Any) -> dict[str, int] | None:
    if isinstance(given, bool) or given in ("on", "off"):
        return {} if given in (True, "on") else None
    counts = {"top": Number(1, 4096, integer=True), "seeds": SEEDS, "final_seeds": SEEDS}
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


def _read_block(
    document: Document, path: tuple[Any, ...], given: Any, declared: Declarations, on_grid: bool
) -> tuple[Block, Computed]:
    if not isinstance(given, Mapping | None):
        raise refusal("parameters", given, "a mapping from names to values, lists or ranges")
    block = {}
    computed = {}
    for name, values in (given or {}).items():
        with document.at(*path, name):
            equivalents.refuse_misplaced(name, KEYS)
            equivalents.refuse_kwarg(name, declared, document.values.get("env"))
            if function := sampling_function(values):
                computed[declared.named(name).name] = function
            else:
                block[name] = read_axis(declared.named(name), values, on_grid)
    # In the order of declaration, so that the order of the file's lines changes nothing.
    return {name: block[name] for name in declared if name in block}, computed
