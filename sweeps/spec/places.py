"""The keys of the environments in which one problem's agents are trained, scored and tested."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from analysis.conditions import condition_value
from analysis.redaction import TEXT_PREFIX
from gpu_core import InputError
from gpu_core.engine import SOURCES, check_keys, is_bare_table, source_of
from gpu_core.parameters import ENVIRONMENT_PREFIX

Keys = Mapping[str, Any]

NAMING_SOURCES = ("id", "python")  # with another value, these make another environment, which shares no keys
# These say how an environment is run or shown, and not what its problem is. Training's bounds serve everywhere.
INCIDENTAL_KEYS = ("name", "info", "compile", "precision", "bounds")
LONGEST_VALUE = 40  # that is shown


def with_kwargs(keys: Keys, kwargs: Mapping[str, Any]) -> Keys:
    if not kwargs:
        return keys
    return {**keys, "kwargs": {**(keys.get("kwargs") or {}), **kwargs}}


def _is_same(left: Any, right: Any) -> bool:
    """Say whether two values under `env` are surely the same. An object from Python is only the same as itself."""
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(_is_same(left[key], right[key]) for key in left)
    if isinstance(left, list | tuple) and type(left) is type(right):
        return len(left) == len(right) and all(map(_is_same, left, right))
    return left is right or (type(left) is type(right) and isinstance(left, str | int | float) and left == right)


def _changes_of(env: Keys, other: Any) -> Keys | None:
    """Return the keys that `other` lays over `env`'s, or None where it is another environment."""
    if isinstance(other, Mapping) and not is_bare_table(other) and not other.keys() & SOURCES:
        return other
    keys = check_keys(other)
    source = source_of(keys)
    if source not in env or (source in NAMING_SOURCES and not _is_same(keys[source], env[source])):
        return None
    return keys


def laid_over(env: Keys, other: Any, condition: Mapping[str, Any]) -> Keys:
    """Return the keys of `eval_env` or `test_env`. `env` has the condition among its kwargs already."""
    changes = _changes_of(env, other)
    if changes is None:
        keys = check_keys(other)
        return with_kwargs(keys, {**condition, **(keys.get("kwargs") or {})})
    merged = check_keys({**env, **changes})
    if "kwargs" not in changes:
        return merged
    return with_kwargs({**merged, "kwargs": env.get("kwargs")}, changes["kwargs"] or {})


@dataclass(frozen=True)
class Places:
    """Where one problem's agents go.

    Attributes:
        training: With each `env_` parameter's kwarg at the value that scores.
        scoring, test: With the sweep's `info`. The second is None where there is no `test_env`.
        is_scored_in_training: Whether the first two are one environment.
    """

    training: Keys
    scoring: Keys
    test: Keys | None
    is_scored_in_training: bool

    @classmethod
    def of(cls, env: Any, condition: Mapping[str, Any], sweep: Mapping[str, Any], chosen: Sequence[str]) -> "Places":
        """Find them. `sweep` may have `eval_env`, `test_env` and `info`. `chosen` are kwargs that settings set."""
        training = with_kwargs(check_keys(env), condition)
        scoring = training
        eval_env = sweep.get("eval_env")
        if eval_env is not None:
            scoring = laid_over(training, eval_env, condition)
        if eval_env is None or _changes_of(training, eval_env) is not None:
            training = with_kwargs(training, _values_for_scoring(scoring, chosen))
        is_same = _is_same(training, scoring)
        test = None
        if sweep.get("test_env") is not None:
            test = laid_over(training, sweep["test_env"], condition)
        if info := sweep.get("info") or training.get("info"):
            scoring = {**scoring, "info": info}
            test = test and {**test, "info": info}
        return cls({key: value for key, value in training.items() if key != "info"}, scoring, test, is_same)

    def is_test_at(self, chosen: Mapping[str, Any]) -> bool:
        """Say whether the test is written as training is with these kwargs. Among those, 0.0 counts as 0."""
        test = {key: value for key, value in (self.test or {}).items() if key != "info"}
        kwargs = test.get("kwargs") or {}
        for name, value in chosen.items():
            given = kwargs.get(name)
            if not (isinstance(given, int | float) and given == value):
                return False
        return _is_same(with_kwargs(self.training, chosen), with_kwargs(test, chosen))

    def options_of(self, keys: Keys, also: Collection[str] = ()) -> dict[str, str]:
        """Return, as texts, the options in which one of these differs from another of them, and those in `also`."""
        everywhere = [_options(place) for place in (self.training, self.scoring, self.test) if place]
        shown = {}
        for name, value in _options(keys).items():
            is_shared = all(name in options and _is_same(options[name], value) for options in everywhere)
            if (name in also or not is_shared) and TEXT_PREFIX not in str(value):
                shown[name] = _shown(value)
        return shown


def refuse_unclear_test(places: Places, eval_env: Any, test_env: Any) -> None:
    """Refuse a `test_env` that would take from `env`, without saying so, something that `eval_env` changes."""
    if eval_env is None or test_env is None:
        return
    training = places.training
    given = _changes_of(training, test_env)
    if given is None:
        return
    if _changes_of(training, eval_env) is None:
        source = source_of(training)
        if source not in given:
            raise InputError(
                f"eval_env is another environment than env, and test_env does not say which of the two it changes. "
                f"Give the source in test_env too: env's {source}, or eval_env's {source_of(places.scoring)}."
            )
        return
    keys = [key for key in _unsettled(training, places.scoring, given) if key not in ("kwargs", *INCIDENTAL_KEYS)]
    kwargs = _unsettled(*(own.get("kwargs") or {} for own in (training, places.scoring, given)))
    if unclear := [*keys, *(f"kwargs.{name}" for name in kwargs)]:
        wanted = " and ".join(f"test_env.{key}" for key in unclear)
        raise InputError(
            f"eval_env changes {' and '.join(unclear)}, which test_env does not mention, so it is not clear whether "
            f"the test should be as in env or as in eval_env. Give {wanted}."
        )


def _unsettled(training: Keys, scoring: Keys, given: Keys) -> list[str]:
    """Return the names that have another value where agents are scored than where they train, and are not given."""
    changed = [name for name in scoring if name not in training or not _is_same(training[name], scoring[name])]
    return [name for name in changed if name not in given]


def _values_for_scoring(scoring: Keys, chosen: Sequence[str]) -> dict[str, Any]:
    kwargs = scoring.get("kwargs") or {}
    for name in chosen:
        if name not in kwargs:
            close = difflib.get_close_matches(name, [other for other in kwargs if other not in chosen], n=1)
            hint = f" Or did you mean {ENVIRONMENT_PREFIX}{close[0]}, for the kwarg {close[0]}?" if close else ""
            raise InputError(
                f"{ENVIRONMENT_PREFIX}{name} sets the kwarg {name} only where an agent trains, so that no setting wins "
                f"by picking an easier problem. Give the value at which all are scored, as env.kwargs.{name} or "
                f"eval_env.kwargs.{name}. If each value is a problem of its own, list them under conditions.{name}."
                f"{hint}"
            )
    return {name: kwargs[name] for name in chosen}


def _options(keys: Keys) -> dict[str, Any]:
    own = {key: value for key, value in keys.items() if key not in (*NAMING_SOURCES, "kwargs", "name", "info")}
    return own | dict(keys.get("kwargs") or {})


def _shown(value: Any) -> str:
    try:
        text = condition_value(value)
    except TypeError:  # an object from Python
        return f"<{type(value).__name__}>"
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."
