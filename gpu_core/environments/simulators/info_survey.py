"""Finding out before training, by random play, whether the keys of `info` that are to be measured can be."""

import math

import numpy as np

from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import SEEDS, Stepper, at_random
from gpu_core.errors import InputError
from gpu_core.validation import unknown

STEPS = 5_000


def survey_info(simulator: Simulator) -> None:
    """Refuse a key that no step gives, that is no number, or that is missing where its summary needs it."""
    with simulator.prototype.running(), reporting_failures(simulator.name):
        seen, problem = _play(simulator)
    for measured in simulator.info:
        if measured.key not in seen:
            raise InputError(
                f"info.{measured.key} is given, but no info had that key in {STEPS:,} steps of random play: "
                f"{unknown('key', measured.key, sorted(seen))} Only the info that step returns counts, and not "
                "that of reset. If the key is rare, give it at every step."
            )
    if problem:
        raise InputError(f"{problem}.")


def _play(simulator: Simulator) -> tuple[set[str], str | None]:
    """Return the keys that the steps gave, and the first problem with one that is measured."""
    generator = np.random.default_rng(0)
    policy = at_random(simulator.actions)
    stepper = Stepper(simulator, 0)
    seen: set[str] = set()
    problem = None
    age = 0
    is_over = True
    mask = None
    for _ in range(STEPS):
        if is_over:
            _, mask = stepper.reset(int(generator.integers(SEEDS)))
            age = 0
        _, mask, _, terminated, truncated = stepper.step(policy((), mask, generator))
        age += 1
        is_over = terminated or truncated or age == simulator.time_limit
        seen.update(str(key) for key, value in stepper.adapter.info.items() if value is not None)
        problem = problem or _problem_in(stepper, is_over)
    return seen, problem


def _problem_in(stepper: Stepper, is_over: bool) -> str | None:
    try:
        numbers = stepper.info_numbers()
    except ValueError as error:
        return str(error)
    for measured, number in zip(stepper.simulator.info, numbers, strict=True):
        if is_over and math.isnan(number):
            return measured.absence
    return None
