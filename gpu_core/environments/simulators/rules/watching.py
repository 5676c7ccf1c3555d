"""Watching a rule play in the real class, to learn what it is given and what it does."""

import copy
from contextlib import suppress
from typing import Any, NamedTuple

from gpu_core.environments.simulators.given_policies import (
    MOST_NOTED_STEPS,
    GivenPolicy,
    NotedStep,
    Playing,
    default_scorings,
    play_scorings,
)
from gpu_core.environments.simulators.long_episodes import EpisodeLimits
from gpu_core.environments.simulators.observations import leaves
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Mask, Stepper
from gpu_core.errors import InputError


class Watched(NamedTuple):
    """A rule's first steps."""

    steps: list[NotedStep]
    observations: list[Any]  # as the class gave them
    masks: list[Any]  # as the rule was given them. There are none if it takes none


class _Enough(InputError):
    """Ends the play. Any other kind of exception would be reported as the simulator's."""


def watch(policy: GivenPolicy, playing: Playing) -> Watched:
    simulator: Simulator = policy.simulator
    observations = simulator.observations
    watched = Watched([], [], [])

    def choose(stepper: Stepper, mask: Mask) -> int:
        if len(watched.steps) == MOST_NOTED_STEPS:
            raise _Enough("")
        action = policy(stepper, mask)
        numbers = leaves(stepper.observation, observations.layout)
        if observations.has_labels:
            numbers = observations.numbered(numbers)
        watched.steps.append((numbers, mask, action))
        watched.observations.append(copy.deepcopy(stepper.observation))
        if policy.takes_mask:
            watched.masks.append(simulator.mask_form.for_baseline(stepper.adapter))
        return action

    with suppress(_Enough):
        play_scorings(simulator, choose, playing, default_scorings(simulator, playing), EpisodeLimits(playing.horizon))
    return watched
