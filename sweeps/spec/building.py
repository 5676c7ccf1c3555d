"""Building the environments in which one problem's agents are trained, scored and tested, and fitting them together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from analysis.conditions import condition_value
from gpu_core import InputError
from gpu_core.engine import TrainedIn, as_seen_from, refuse_other_spaces
from gpu_core.parameters import ENVIRONMENT_PREFIX
from sweeps.environments import Loaded
from sweeps.spec.places import Keys, Places, with_kwargs
from sweeps.spec.training_choices import Combination, TrainingChoices

Load = Callable[[Keys], Any]


class Built(NamedTuple):
    scored: Loaded  # which says where agents train, if that is elsewhere
    test: Loaded | None
    words: dict[str, str]  # for "training", "scoring" and "test", where there is more than one environment


def build(places: Places, chosen: Sequence[str], load: Load) -> Built:
    """Build one problem's environments. `chosen` are the kwargs that settings set where they train."""
    if places.is_scored_in_training:
        trained = scored = load(places.scoring)
    else:
        trained = load(places.training)
        scored = _load_for(trained, "eval_env", places.scoring, load)
    test = places.test and _load_for(trained, "test_env", places.test, load)
    if not (test or chosen or scored is not trained):
        return Built(scored, None, {})

    training = places.options_of(places.training)
    for name in chosen:
        training[name] = f"{ENVIRONMENT_PREFIX}{name}"
    words = {
        "training": _words(trained, training),
        "scoring": _words(scored, places.options_of(places.scoring, also=chosen)),
    }
    if places.test and test:
        words["test"] = _words(test, places.options_of(places.test))
    return Built(scored if scored is trained else scoring_those_of(trained, scored), test or None, words)


def _words(env: Loaded, options: Mapping[str, str]) -> str:
    listed = ", ".join(f"{name}={value}" for name, value in options.items())
    return f"{env.name} with {listed}" if listed else env.name


def _load_for(trained: Loaded, key: str, keys: Keys, load: Load) -> Any:
    """Build an environment that is to score the agents of another."""
    try:
        other = load(keys)
    except InputError as error:
        raise InputError(f"in {key}, {error}") from error
    try:
        return as_seen_from(trained, other)
    except InputError as error:
        raise InputError(f"{key} {error}") from error


def scoring_those_of(trained: Loaded, scored: Any) -> Loaded:
    """Return the environment that scores, made to say where agents train."""
    _refuse_one_stepped(trained, scored, "eval_env")
    name = scored.name if scored.name == trained.name else f"{trained.name} scored in {scored.name}"
    return replace(scored, name=name, trained_in=TrainedIn(trained), caveats=trained.caveats | scored.caveats)


def _refuse_one_stepped(first: Any, second: Any, what: str) -> None:
    """One task is either compiled whole or stepped whole, and the two draw differently, so the user must choose."""
    if first.is_stepped != second.is_stepped:
        why = first.why_stepped or second.why_stepped
        raise InputError(
            f"{first.name} is compiled for one of env and {what}, and stepped in Python for the other: {why} Mend "
            "that, or give compile: false to both."
        )


def with_choices(
    scored: Any, places: Places, choices: TrainingChoices, combinations: Sequence[Combination], load: Load
) -> Loaded:
    """Return the environment that scores, with one to train in for each combination of the `env_` parameters."""
    usual = scored.trained_in.usual if scored.trained_in else scored
    by_choice = {}
    caveats: dict[str, str] = {}
    for combination in combinations:
        kwargs = choices.kwargs_of(combination)
        what = " ".join(f"{ENVIRONMENT_PREFIX}{name}={condition_value(value)}" for name, value in kwargs.items())
        try:
            env = load(with_kwargs(places.training, kwargs))
        except InputError as error:
            raise InputError(f"with {what}, {error}") from error
        try:
            refuse_other_spaces(usual, env)
        except InputError as error:
            raise InputError(
                f"with {what}, {env.name} {error} An env_ parameter may not change the spaces. If each value is a "
                "problem of its own, list them under conditions."
            ) from error
        _refuse_one_stepped(usual, env, what)
        by_choice[combination] = as_seen_from(usual, env)
        caveats |= env.caveats
    return replace(scored, trained_in=TrainedIn(usual, choices.names, by_choice), caveats=caveats | scored.caveats)
