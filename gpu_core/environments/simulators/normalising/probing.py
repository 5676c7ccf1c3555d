"""Finding out, by playing, whether a policy could do to a raw observation what the wrappers do.

It can where they normalise, and then only clip or reshape. No wrapper's code is read, so it may be written in any way.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.adapter import layers_of, observation_space_of
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.normalising.statistics import Normalisation
from gpu_core.environments.simulators.normalising.wrappers import (
    observation_normalisers,
    reward_normalisers,
    statistics_of,
)
from gpu_core.environments.simulators.observation_survey import element_names
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import SEEDS, Policy, Stepper, at_random
from gpu_core.errors import InputError
from gpu_core.validation import Array

DEFAULT_EPSILON = 1e-8
STEPS_PER_TRIAL = 50
STRETCHES = (0.1, 1, 10, 100)  # of the normalised numbers, so that they fall both within and beyond any clipping
# With a mean that lies FAR times FAR_DEVIATION away, every number is normalised to FAR, whatever it was.
FAR = 1e9
FAR_DEVIATION = 1e15
SAMPLE_COUNT = 1e9  # in the statistics that are made up here
TOLERANCE = 1e-4


class Played(NamedTuple):
    raw: Array  # [step, number]
    seen: Array  # the same, after all the wrappers
    statistics: Array  # at the end


def _ends_of(space: Any) -> Array:
    return np.append(getattr(space, "low", []), getattr(space, "high", []))


def declared_space(env: Any) -> Any:
    """Return the observation space, or None where it is that of the raw observations, as old gym leaves it."""
    space = observation_space_of(env)
    normalisers = observation_normalisers(layers_of(env))
    if not normalisers:
        return space
    raw_space = getattr(normalisers[0].env, "observation_space", None)
    if raw_space is None:
        return space
    raw_ends = _ends_of(raw_space)
    has_raw_bounds = np.isfinite(raw_ends).any() and np.array_equal(_ends_of(space), raw_ends)
    return None if space is raw_space or has_raw_bounds else space


def _play(simulator: Simulator, policy: Policy, statistics: Array | None, steps: int, horizon: int) -> Played:
    """Play so many steps, with the wrappers frozen at these statistics, or learning their own if there are none."""
    generator = np.random.default_rng(0)
    raw: list[list[float]] = []
    seen: list[list[float]] = []
    with simulator.prototype.running(), reporting_failures(simulator.name):
        stepper = Stepper(simulator, 0)
        stepper.normalisers.freeze(statistics)
        while len(seen) < steps:
            observation, mask = stepper.reset(int(generator.integers(SEEDS)))
            for _ in range(min(horizon, steps - len(seen))):
                raw.append(stepper.normalisers.raw_numbers(observation))
                seen.append(observation)
                action = policy(observation, mask, generator)
                observation, mask, _, terminated, truncated = stepper.step(action)
                if terminated or truncated:
                    break
        return Played(np.array(raw, float), np.array(seen, float), stepper.normalisers.statistics())


def _play_at_random(simulator: Simulator, statistics: Array | None, steps: int = STEPS_PER_TRIAL) -> Played:
    return _play(simulator, at_random(simulator.actions), statistics, steps, simulator.time_limit or steps)


def _is_explained(played: Played, normalisation: Normalisation) -> bool:
    """Say whether normalising and clipping the raw numbers gives those that the agent saw."""
    moments = normalisation.described(played.statistics)
    deviation = np.sqrt(np.add(moments["variance"], normalisation.epsilon))
    expected = np.clip((played.raw - moments["mean"]) / deviation, normalisation.low, normalisation.high)
    return np.allclose(played.seen, expected, rtol=TOLERANCE, atol=TOLERANCE)


def _statistics(means: Array, variances: Array) -> Array:
    return np.concatenate([means, variances, [SAMPLE_COUNT]])


def _clipping(simulator: Simulator, count: int, sign: int) -> tuple[float, ...]:
    """Return each number's upper limit, or with a `sign` of -1 its lower one."""
    means = np.full(count, -sign * FAR * FAR_DEVIATION)
    variances = np.full(count, FAR_DEVIATION**2)
    [seen] = _play_at_random(simulator, _statistics(means, variances), steps=1).seen
    is_clipped = abs(seen) < FAR / 2
    return tuple(np.where(is_clipped, seen, sign * np.inf).tolist())


def _trial_statistics(raw: Array) -> Iterator[Array]:
    """Yield statistics that are like an agent's, but give normalised numbers of many sizes."""
    generator = np.random.default_rng(0)
    spread = np.where(raw.std(axis=0) > 0, raw.std(axis=0), 1)
    for stretch in STRETCHES:
        mean = raw.mean(axis=0) + spread * generator.normal(size=len(spread))
        variance = (spread / stretch) ** 2
        # They are rounded, for a wrapper that computes in float32.
        yield _statistics(mean, variance).astype(np.float32).astype(np.float64)


def _with_clipping(simulator: Simulator, normalisation: Normalisation, raw: Array) -> Normalisation | None:
    """Return the normalisation with its limits, or None where the wrappers do more than normalise, clip and reshape."""
    count = len(normalisation.raw_names)
    has_one_normaliser = normalisation.size == 2 * count + 1  # its means, its variances and its count
    if len(simulator.observations.dimensions) != count or not has_one_normaliser:
        return None
    try:
        clipped = replace(normalisation, low=_clipping(simulator, count, -1), high=_clipping(simulator, count, 1))
        trials = [_play_at_random(simulator, statistics) for statistics in _trial_statistics(raw)]
    except InputError:  # a wrapper that refuses such numbers does more than clip them
        return None
    return clipped if all(_is_explained(played, clipped) for played in trials) else None


def _why_not_raw(simulator: Simulator) -> str:
    with simulator.prototype.running():
        layers = layers_of(simulator.prototype.fresh(0))
    innermost = layers.index(observation_normalisers(layers)[0])
    wrappers = ", ".join(type(layer).__name__ for layer in layers[innermost::-1])
    return (
        f"no policy or model is saved for {simulator.name}, since it could not take raw observations. Its wrappers "
        f"({wrappers}) do more to an observation than normalise, clip and reshape it. Put the others within "
        f"{type(layers[innermost]).__name__}."
    )


def with_normalisation(simulator: Simulator, env: Any) -> Simulator:
    """Return the simulator with what its wrappers normalise. `env` is the environment as it was built.

    Raises:
        InputError: Its statistics cannot be frozen.
    """
    layers = layers_of(env)
    simulator = replace(simulator, normalises_rewards=bool(reward_normalisers(layers)))
    normalisers = observation_normalisers(layers)
    if not normalisers:
        return simulator
    raw, _, statistics = _play_at_random(simulator, None)
    after_frozen_play = _play_at_random(simulator, statistics).statistics
    if not np.array_equal(after_frozen_play, statistics, equal_nan=True):
        raise InputError(
            f"{type(normalisers[0]).__name__} changes obs_rms other than by obs_rms.update, so its statistics cannot "
            "be frozen while an agent is scored."
        )
    raw_names = tuple(element_names("observation", np.shape(normalisers[0].obs_rms.mean)))
    epsilon = float(getattr(normalisers[0], "epsilon", DEFAULT_EPSILON))
    normalisation = Normalisation(len(statistics_of(normalisers)), raw_names, epsilon)
    clipped = _with_clipping(simulator, normalisation, raw)
    # Bounds, warnings and pictures are of what the agent sees, and so their names must say that it is not raw.
    dimensions = [
        dimension._replace(name=f"normalised {dimension.name}") for dimension in simulator.observations.dimensions
    ]
    return replace(
        simulator,
        normalisation=clipped or replace(normalisation, problem=_why_not_raw(simulator)),
        observations=replace(simulator.observations, dimensions=tuple(dimensions)),
    )


def why_no_raw_policy(simulator: Simulator, policy: Policy, statistics: Array, steps: int, horizon: int) -> str | None:
    """Say why a saved policy could not take raw observations, if it could not.

    It checks again along the trained agent's own path, where a wrapper may do what random play never showed.
    """
    normalisation = simulator.normalisation
    if normalisation is None:
        return None
    if normalisation.problem:
        return normalisation.problem
    if _is_explained(_play(simulator, policy, statistics, steps, horizon), normalisation):
        return None
    return _why_not_raw(simulator)
