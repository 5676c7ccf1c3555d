"""The audit: trained policies play in the real class, beside the compiled code that they were trained on."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpu_core.environments.simulators.checking.side_by_side import Cause, SideBySide
from gpu_core.environments.simulators.compiled import with_enough_room
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Policy, at_random
from gpu_core.errors import Disagreement, InputError

# The chance of a random action, in successive episodes. With little, an episode strays late, where the prize is.
EXPLORATION = (0, 0.02, 0, 0.1, 0, 0.3)
SEED = 2


@dataclass(frozen=True)
class SimulatorAudit:
    """What an audit that passed has covered."""

    steps: int
    unreached_lines: list[int]  # compiled lines of the user's file that neither the first check nor the audit ran
    roundings: int  # steps and resets at which floats differed in their last digits
    flips: int  # those at which that tipped a comparison


def audit_simulator(
    simulator: Simulator, policies: Sequence[Policy], steps: int, horizon: int, seconds: float = math.inf
) -> SimulatorAudit | None:
    """Play policies in a simulator's class and in its compiled code at once, greedily and with some exploration.

    Args:
        simulator: The simulator that they were trained on.
        policies: They choose from the real class's observations.
        steps: About how many to play in all. Each policy plays one whole greedy episode, however long that takes.
        horizon: The most steps of an episode.
        seconds: The processor time after which to stop, if `steps` have not been played by then.

    Returns:
        What was covered, or None where there is no class to compare with.

    Raises:
        Disagreement: They differ by more than rounding accounts for.
    """
    if simulator.check is None:
        return None
    # Agents that needed more room were trained with it, so the audit must not stop short of where they went.
    return with_enough_room(simulator, partial(_audit, policies, steps, horizon, seconds))


def _audit(
    policies: Sequence[Policy], steps: int, horizon: int, seconds: float, simulator: Simulator
) -> SimulatorAudit:
    assert simulator.check
    generator = np.random.default_rng(SEED)
    played = 0
    with simulator.prototype.running(), reporting_failures(simulator.name):
        pair = SideBySide(simulator, simulator.check, SEED)
        # Training stops at any other fault that it meets, so no result rests on what lies beyond one.
        pair.follows_faults = False
        for policy in policies:
            deadline = time.thread_time() + seconds / len(policies)
            played += _play(pair, policy, steps // len(policies), horizon, deadline, generator)
    return SimulatorAudit(played, sorted(pair.lines.unreached), pair.roundings, pair.flips)


def _play(
    pair: SideBySide, policy: Policy, steps: int, horizon: int, deadline: float, generator: np.random.Generator
) -> int:
    """Play one policy's share of the audit, and return how many steps that came to."""
    explore = at_random(pair.simulator.actions)
    last_run = pair.runs + steps
    played = 0
    episode = 0
    while episode == 0 or (pair.runs < last_run and time.thread_time() < deadline):
        epsilon = EXPLORATION[episode % len(EXPLORATION)]
        difference = pair.reset(pair.new_luck())
        while True:
            if difference and difference.cause is Cause.TRANSLATION:
                raise _disagreement(pair, difference.problem, epsilon)
            if difference and difference.cause is Cause.ROOM:
                raise InputError(f"{difference.problem}.")
            is_spent = episode > 0 and pair.runs >= last_run
            if pair.is_over or pair.age == horizon or is_spent or time.thread_time() > deadline:
                break
            explores = epsilon > 0 and generator.random() < epsilon
            chooser = explore if explores else policy
            action = chooser(pair.observation, pair.mask, generator)
            difference = pair.step(action, pair.new_luck())
            played += 1
        episode += 1
    return played


def _disagreement(pair: SideBySide, problem: str, epsilon: float) -> Disagreement:
    moment = f"step {pair.age:,}" if pair.age else "the reset"
    how = "with some exploration" if epsilon else "greedily"
    return Disagreement(
        f"env {pair.record.name} disagrees with its compiled code, as the audit found at {moment} of an episode "
        f"that a winner played {how}: {problem}. Agents were trained and scored on the compiled code. Give "
        "env.compile: false to train on the class itself."
    )
