"""A Ray Tune `Searcher` as the method. It is asked for a batch of settings a round, and needs no cluster."""

import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.validation import Array, show
from sweeps.search.sampling import settings_of
from sweeps.search.settings import Settings
from sweeps.search.space import Axis, Normal, Range, SearchOptions, Steps, Values, rounded
from sweeps.search.tpe import FIRST_BATCH, Scored, batch_size

Suggestion = dict[str, Any]
REPEAT_KEY = "__trial_index__"  # which Tune's Repeater adds
QUANTILE = "_quantile"  # ends the name of a parameter that is searched by its quantile, as Tune lacks its distribution


class SuggestionLog:
    """What has been suggested for this sweep, round by round. A subclass keeps it from one run to the next."""

    def __init__(self) -> None:
        self.rounds: list[list[Suggestion]] = []
        self.differs = False  # whether the searcher has failed to repeat them

    def add(self, suggestions: list[Suggestion]) -> None:
        self.rounds.append(suggestions)


@contextmanager
def _searchers_errors(searcher: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # it is the user's code, or another library's
        name = type(searcher).__name__
        raise InputError(f"method is a {name}, which raised {type(error).__name__}: {error}") from error


def _domain(name: str, axis: Axis) -> tuple[str, Any]:
    from ray import tune

    if isinstance(axis, Values):
        if axis.crossed:
            raise InputError(f"parameters.{name} is a grid_search, which a searcher cannot take. Give a list.")
        return name, tune.choice(axis.values.tolist())
    if isinstance(axis, Normal) or axis.scale == "log_complement":
        return name + QUANTILE, tune.uniform(0, 1)
    if isinstance(axis, Range) and axis.whole:
        whole_numbers = tune.lograndint if axis.scale == "log" else tune.randint
        return name, whole_numbers(int(axis.low), int(axis.high) + 1)
    reals = tune.loguniform if axis.scale == "log" else tune.uniform
    return name, reals(axis.low, axis.largest)


def _is_constant(axis: Axis) -> bool:
    return axis.low == axis.high if isinstance(axis, Range) else axis.count == 1


def _mode(sweep: SearchOptions) -> str:
    return "max" if sweep.more_is_better else "min"


def prepare_searcher(sweep: SearchOptions) -> list[str]:
    """Give it the sweep's metric and parameters. One that has a space keeps it: returns the names that it ignores."""
    searcher = sweep.searcher
    mode = _mode(sweep)
    if len(sweep.blocks) > 1:
        raise InputError(f"parameters has {len(sweep.blocks)} blocks, but a searcher takes one. Use method: tpe.")
    if searcher.metric not in (None, sweep.metric, "_metric") or searcher.mode not in (None, mode):
        raise InputError(
            f"the searcher has metric {show(searcher.metric)} and mode {show(searcher.mode)}, but the sweep's are "
            f"'{sweep.metric}' and '{mode}'. Make them agree."
        )
    space = dict(_domain(name, axis) for name, axis in sweep.blocks[0].items() if not _is_constant(axis))
    with _searchers_errors(searcher):
        return [] if searcher.set_search_properties(sweep.metric, mode, space) else list(space)


def _is_within(axis: Axis, value: Any) -> bool:
    if isinstance(axis, Values):
        return value in axis.values
    return bool(axis.low <= value <= (axis.largest if isinstance(axis, Steps) else axis.high))


def _setting(sweep: SearchOptions, suggestion: Suggestion, number: int) -> Settings:
    block = sweep.blocks[0]
    values = {}
    for key, value in suggestion.items():
        name = key.removesuffix(QUANTILE)
        if key.endswith(QUANTILE) and name in block:
            values[name] = block[name].at(np.array([value], float))
            continue
        values[name] = rounded(sweep.declared.named(name).allowed.column(f"the searcher's {name}", [value]))
        if name in block and not _is_within(block[name], values[name][0]):
            raise InputError(
                f"the searcher suggested {name} {show(value)}, but parameters.{name} is {show(block[name].written())}. "
                "It has a space of its own, or has been used before. Make a new one, or remove that parameter."
            )
        axis = block.get(name)
        if isinstance(axis, Steps):
            values[name] = axis.nearest(values[name])
    for name in block.keys() - values.keys():
        if not _is_constant(block[name]):
            raise InputError(
                f"the searcher has a space of its own, which lacks {name}. Add it there, or give one value."
            )
        values[name] = block[name].at(np.zeros(1))
    return settings_of(sweep, 0, values, range(number, number + 1))


def _ask(searcher: Any, count: int) -> dict[str, Suggestion]:
    """Return suggestions by trial id. There are fewer if it has run out, or must first be told some results."""
    asked = {}
    for _ in range(count):
        trial = uuid.uuid4().hex
        with _searchers_errors(searcher):
            suggestion = searcher.suggest(trial)
        if suggestion is None or suggestion == searcher.FINISHED:
            break
        if not isinstance(suggestion, dict):
            raise InputError(f"the searcher suggested {show(suggestion)}, but must give a dict of parameters.")
        asked[trial] = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in suggestion.items()
            if name != REPEAT_KEY
        }
    return asked


def _tell(sweep: SearchOptions, asked: dict[str, Suggestion], used: list[Suggestion], values: list[float]) -> None:
    """Tell the results of the suggestions that were used, which on resuming may not be those it gave this time."""
    searcher = sweep.searcher
    with _searchers_errors(searcher):
        if list(asked.values()) == used:
            for (trial, config), value in zip(asked.items(), values, strict=True):
                result = {sweep.metric: value, "_metric": value, "training_iteration": 1, "config": config}
                searcher.on_trial_complete(trial, result if np.isfinite(value) else None, error=not np.isfinite(value))
            return
        for trial in asked:
            searcher.on_trial_complete(trial, None, error=True)
        for config, value in zip(used, values, strict=True):
            with suppress(NotImplementedError, TypeError):  # many cannot be told of a point that they did not choose
                searcher.add_evaluated_point(config, value, error=not np.isfinite(value))


def search_by_searcher(sweep: SearchOptions, score: Callable[[Settings], Array], log: SuggestionLog) -> Settings:
    """Return all that is tried. `score` trains a round's new settings, and gives each a number: more is better."""
    samples = sweep.samples or 0
    sign = 1 if _mode(sweep) == "max" else -1
    first_batch = min(FIRST_BATCH, math.ceil(samples / 4))
    stored = iter(list(log.rounds))
    scored = Scored(score)
    count = 0
    while count < samples:
        earlier = next(stored, [])[: samples - count]
        size = len(earlier) or min(batch_size(count, first_batch), samples - count)
        asked = _ask(sweep.searcher, size)
        used = earlier or list(asked.values())
        if not used:
            break
        proposals = [_setting(sweep, suggestion, number) for number, suggestion in enumerate(used, count)]
        if not earlier:
            log.add(used)
        elif used != list(asked.values()):
            log.differs = True
        count += len(used)
        scores = scored.of(proposals)
        # One that diverged counts as the worst so far. As a mere failure it would teach the searcher nothing.
        worst = min((value for value in scored.by_id.values() if np.isfinite(value)), default=-np.inf)
        _tell(sweep, asked, used, [sign * max(value, worst) for value in scores])
    if not scored.rounds:
        raise InputError("the searcher suggested no setting.")
    return Settings.union(scored.rounds)
