"""Building a sweep's environments, one for each entry under `env` in each condition, and naming them apart."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from analysis.conditions import condition_words
from analysis.redaction import TEXT_PREFIX
from analysis.wording import warning
from gpu_core import InputError
from gpu_core.engine import BY_RETURN, Objective, resolve_protocol, with_shared_kernels
from gpu_core.metrics import INFO_PREFIX
from sweeps.environments import Environment, Loaded, environment_of
from sweeps.search.settings import Settings
from sweeps.spec.building import Built, build, with_choices
from sweeps.spec.document import Document
from sweeps.spec.places import refuse_unclear_test
from sweeps.spec.sweep import Problem, Sweep
from sweeps.spec.training_choices import combinations_of

LONGEST_NAME = 80  # of an environment, with the options that tell it from another
MOST_BUILT = 4096  # environments to train in


def load_environments(sweep: Sweep, document: Document) -> list[Environment]:
    """Return those that can be loaded and scored. The problems of the others are noted in the document."""
    built = []
    for problem in sweep.problems:
        with document.at("conditions" if problem.condition else "env"):
            built.append(_load(problem, sweep, document))
            with document.at("test_env"):
                refuse_unclear_test(sweep.places_of(problem), sweep.eval_env, sweep.test_env)
        if sweep.conditions:  # the other conditions would as a rule fail alike
            document.refuse_problems()
    scored = [own.scored for own in built]
    if len(scored) == len(sweep.problems):
        scored = _named_apart(scored, sweep)
    environments = []
    for env, own in zip(scored, built, strict=True):
        with document.at():  # any of several keys may be at fault, so no line is given
            held_out = _scored_by(own.test, sweep) if own.test else None
            environments.append(replace(_scored_by(env, sweep), held_out=held_out, places=own.words))
        if sweep.conditions:
            document.refuse_problems()
    return environments


def _scored_by(env: Loaded, sweep: Sweep) -> Environment:
    protocol = resolve_protocol(env, **sweep.protocol_options())
    environment = environment_of(env, protocol, sweep.declared, has_own_horizon=sweep.eval_horizon is not None)
    # Any other metric is of a learner's training, which a baseline or one saved policy does not have.
    objective = Objective(sweep.metric, sweep.more_is_better) if sweep.metric.startswith(INFO_PREFIX) else BY_RETURN
    return replace(environment, constraints=sweep.constraints, objective=objective)


def _load(problem: Problem, sweep: Sweep, document: Document) -> Built:
    places = sweep.places_of(problem)
    load = partial(document.variables.load_environment, folder=document.folder, random_seed=sweep.random_seed)
    try:
        return build(places, sweep.choices.kwargs, load)
    except InputError as error:
        advice = _advice_on_lists(problem.listed) or _advice_on_names(problem, sweep, str(error))
        if not (advice or problem.condition):
            raise
        where = f"in the condition {condition_words(problem.condition)}, " if problem.condition else ""
        separator = "\n" if "\n" in str(error) else " "
        raise InputError(f"{where}{error}{separator}{advice or ''}".rstrip()) from error


def with_training_choices(
    environments: Sequence[Environment], sweep: Sweep, settings: Settings, document: Document
) -> list[Environment]:
    """Give each environment those that its settings train in, one for each combination of the `env_` parameters."""
    choices = sweep.choices
    if not choices.names:
        return list(environments)
    combinations = combinations_of(choices.names, sweep, settings)
    if (count := len(combinations) * len(environments)) > MOST_BUILT:
        raise InputError(
            f"the env_ parameters make {count:,} environments to build, over all the conditions, but the limit is "
            f"{MOST_BUILT:,}."
        )
    load = partial(document.variables.load_environment, folder=document.folder, random_seed=sweep.random_seed)
    chosen = []
    for environment, problem in zip(environments, sweep.problems, strict=True):
        loaded = with_choices(environment.loaded, sweep.places_of(problem), choices, combinations, load)
        chosen.append(replace(environment, loaded=loaded))
    return chosen


def sharing_kernels(environments: Sequence[Environment]) -> list[Environment]:
    sharing = with_shared_kernels([environment.loaded for environment in environments])
    return [replace(environment, loaded=env) for environment, env in zip(environments, sharing, strict=True)]


def _advice_on_names(problem: Problem, sweep: Sweep, error: str) -> str | None:
    """Say where a condition belongs, if the class has refused it and it is one of qsweep's own names."""
    for name in problem.condition:
        if f"unknown argument '{name}'" not in error:
            continue
        if name in sweep.declared:
            return f"To sweep the learner's {name}, give it under parameters."
        if name == "time_limit":
            return "To vary time_limit, list the environment under env once for each, and give group_by: env."
    return None


def _advice_on_lists(written: Any) -> str | None:
    """Point to `conditions`, where a kwarg is a list of numbers, which may have been meant as values to try."""
    kwargs = written.get("kwargs") if isinstance(written, Mapping) else None
    for name, value in (kwargs or {}).items():
        if isinstance(value, list) and len(value) > 1 and all(isinstance(item, int | float) for item in value):
            return (
                f"The list under env.kwargs.{name} is passed on whole. To solve the problem for each of its values, "
                f"move it to conditions.{name}. To try each as a way of training, give parameters.env_{name}."
            )
    return None


def _with_options(name: str, written: Any) -> str:
    given = written if isinstance(written, Mapping) else {}
    options = dict(given.get("kwargs") or {})
    options |= {key: given[key] for key in ("time_limit", "start") if key in given}
    public = [f"{key}={value}" for key, value in options.items() if TEXT_PREFIX not in str(value)]
    return " ".join([name, *public])[:LONGEST_NAME]


def _named_apart(loaded: list[Loaded], sweep: Sweep) -> list[Loaded]:
    """Name each with its condition. Any that share a name get their options, and failing that their places."""
    conditions = [condition_words(problem.condition) for problem in sweep.problems]
    own_names = [f"{env.name} {words}".strip() for env, words in zip(loaded, conditions, strict=True)]
    names = []
    for env, name, words, problem in zip(loaded, own_names, conditions, sweep.problems, strict=True):
        if own_names.count(name) > 1:
            name = f"{_with_options(env.name, problem.listed)} {words}".strip()
        names.append(name[: 2 * LONGEST_NAME] if words else name)
    while len(set(names)) < len(names):
        names = [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]
    return [env if env.name == name else replace(env, name=name) for env, name in zip(loaded, names, strict=True)]


def described_conditions(sweep: Sweep) -> list[dict[str, Any]]:
    """Return what each environment's entry in the summary says of its condition."""
    if not sweep.conditions:
        return [{} for _ in sweep.problems]
    entries = []
    for problem in sweep.problems:
        # Where blocks set different kwargs, one that a block leaves out has the value under `env`, if any.
        kwargs = problem.listed.get("kwargs") if isinstance(problem.listed, Mapping) else None
        fixed = {name: value for name, value in (kwargs or {}).items() if isinstance(value, str | int | float | list)}
        values = {name: (fixed | problem.condition).get(name) for name in sweep.conditions.names}
        entry = {"conditions": values, "kwargs_of_condition": problem.condition}
        entries.append(json.loads(json.dumps(entry, default=str)))
    return entries


def condition_warnings(sweep: Sweep, environments: Sequence[Environment]) -> list[dict[str, str]]:
    """Warn of conditions that are one and the same problem, as when a class takes a kwarg and never uses it."""
    if not sweep.conditions:
        return []
    first_names: dict[tuple[Any, ...], str] = {}
    for environment in environments:
        first = first_names.setdefault(environment.identity, environment.name)
        if first != environment.name:
            message = (
                f"{first} and {environment.name} are the same problem, so what differs between them has no effect."
            )
            return [warning("conditions_alike", message)]
    return []
