"""Finding a `test_env`, or values of `env_` parameters, that are a problem which the sweep has already."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from analysis.conditions import condition_words
from analysis.wording import warning
from gpu_core.parameters import ENVIRONMENT_PREFIX
from sweeps.environments import Environment, Loaded
from sweeps.spec.document import Document
from sweeps.spec.places import Places
from sweeps.spec.sweep import Sweep

REPEATED = "test_repeats"  # the key among an environment's `places` that says what else its test is


def with_repeated_tests(environments: Sequence[Environment], sweep: Sweep, document: Document) -> list[Environment]:
    """Note among each environment's `places` what its test is the same problem as, if it holds nothing out."""
    if sweep.test_env is None:
        return list(environments)
    all_places = [sweep.places_of(problem) for problem in sweep.problems]
    noted = []
    for index, environment in enumerate(environments):
        assert environment.held_out
        # Listed environments choose one winner together, and each condition chooses its own.
        peers = [index] if sweep.conditions else range(len(environments))
        has_training = any(environments[peer].loaded.trained_in for peer in peers)
        test = environment.held_out.loaded
        unmeasured = test
        keys = all_places[index].test
        if has_training and keys and "info" in keys:
            # A digest covers what is measured of `info`, and nothing is where agents only train.
            load = partial(document.variables.load_environment, folder=document.folder, random_seed=sweep.random_seed)
            unmeasured = load({key: value for key, value in keys.items() if key != "info"})
        uses = []
        for peer in peers:
            own_places = all_places[peer] if peer == index else None
            where = "" if peer == index else f" for {environments[peer].name}"
            uses += [use + where for use in _uses(environments[peer].loaded, test, unmeasured, own_places, sweep)]
        if uses:
            words = "the one in which " + ", and in which ".join(uses)
            environment = replace(environment, places={**environment.places, REPEATED: words})
        noted.append(environment)
    return noted


def _is_same_problem(first: Loaded, second: Loaded) -> bool:
    return (first.digest, first.time_limit) == (second.digest, second.time_limit)


def _uses(scored: Loaded, test: Loaded, unmeasured: Loaded, places: Places | None, sweep: Sweep) -> Iterator[str]:
    """Yield a clause for each thing that is done in the test's problem. `places` are given if it is `scored`'s test."""
    trained_in = scored.trained_in
    if _is_same_problem(scored, test):
        yield "agents are scored and chosen" if trained_in else "agents are trained, scored and chosen"
    if not trained_in:
        return
    if not trained_in.by_choice and _is_same_problem(trained_in.usual, unmeasured):
        yield "agents train"
    for choice, env in trained_in.by_choice.items():
        kwargs = sweep.choices.kwargs_of(choice)
        if _is_same_problem(env, unmeasured) or (places and places.is_test_at(kwargs)):
            values = {ENVIRONMENT_PREFIX + name: value for name, value in kwargs.items()}
            yield f"agents train with {condition_words(values)}"
            return


def alike_warnings(environment: Environment) -> list[dict[str, str]]:
    """Warn of a `test_env`, or of `env_` parameters, that change nothing, as when a class never uses a kwarg."""
    messages = []
    if repeated := environment.places.get(REPEATED):
        messages.append(f"the test_env of {environment.name} is the same problem as {repeated}, so it is not held out.")
    trained_in = environment.loaded.trained_in
    digests = [env.digest for env in trained_in.by_choice.values()] if trained_in else []
    if trained_in and len(digests) > 1 and len(set(digests)) == 1:
        messages.append(f"{environment.name} is the same problem at every value of {' and '.join(trained_in.names)}.")
    return [warning("environments_alike", message) for message in messages]
