"""Whether a simulator's agents can be scored in another."""

from dataclasses import dataclass, replace

from gpu_core.environments.simulators.observations import Dimension
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.traits import Pairing
from gpu_core.errors import InputError
from gpu_core.validation import show


@dataclass(frozen=True)
class SimulatorPairing(Pairing):
    trained: Simulator

    def as_seen(self, other: Simulator) -> Simulator:
        """A value beyond training's bounds counts as the nearest within them, as it does in training."""
        trained = self.trained
        if other.actions != trained.actions:
            raise InputError(f"has {other.actions:,} actions, and agents train with {trained.actions:,}.")
        if other.action_names != trained.action_names:
            raise InputError(
                f"has the actions {show(other.action_names)}, and agents train with {show(trained.action_names)}."
            )
        if other.has_masks != trained.has_masks:
            raise InputError("has action masks, or agents train with them, but not both. Give mask: true to both.")
        if _statistics_count(other) != _statistics_count(trained):
            raise InputError("does not normalise observations as the environment does that agents train in.")
        self._refuse_other_shape(other)
        if other.observations == trained.observations:
            return other
        return replace(other, observations=trained.observations, bounds_problem=trained.bounds_problem)

    def _refuse_other_shape(self, other: Simulator) -> None:
        ours = self.trained.observations
        theirs = other.observations
        if len(theirs.dimensions) != len(ours.dimensions):
            raise InputError(
                f"observes {len(theirs.dimensions):,} numbers, and agents train on {len(ours.dimensions):,}."
            )
        for own, its in zip(ours.dimensions, theirs.dimensions, strict=True):
            if own.name != its.name:
                raise InputError(f"observes {its.name}, where agents train on {own.name}.")
            if not _means_the_same(own, its):
                raise InputError(_difference(own, its))

    def refuse_other_spaces(self, other: Simulator) -> None:
        self.as_seen(other)
        for own, its in zip(self.trained.observations.dimensions, other.observations.dimensions, strict=True):
            if own != its:
                raise InputError(_difference(own, its))


def _statistics_count(simulator: Simulator) -> int:
    return simulator.normalisation.size if simulator.normalisation else 0


def _means_the_same(own: Dimension, its: Dimension) -> bool:
    """Say whether a number means to an agent what it did in training. Only a quantity may have another range."""
    if own.is_choice or its.is_choice or own.labels or its.labels:
        return own == its
    return its.is_whole or not own.is_whole


def _words(dimension: Dimension) -> str:
    if dimension.labels:
        return f"one of {show(dimension.labels)}"
    kind = "a whole number" if dimension.is_whole else "a real number"
    if dimension.is_choice:
        kind = "a choice"
    return f"{kind} from {dimension.low:g} to {dimension.high:g}" if dimension.is_bounded else f"{kind} with no bounds"


def _difference(own: Dimension, its: Dimension) -> str:
    return f"observes {own.name} as {_words(its)}, and agents train on it as {_words(own)}."
