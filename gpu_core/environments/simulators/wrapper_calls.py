"""Translating the calls between a simulator's wrappers, where they need more than inlining."""

from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.values import Value
from gpu_core.environments.simulators import library_calls
from gpu_core.environments.simulators.copies.ownership import own_package
from gpu_core.environments.simulators.normalising.translating import UPDATES, TranslatedStatistics
from gpu_core.environments.simulators.normalising.wrappers import observation_normalisers, reward_normalisers

CHECKERS = ("OrderEnforcing", "PassiveEnvChecker")  # which only warn, or refuse a step before the first reset
RECORDER = "RecordEpisodeStatistics"


def _dropped_wrappers(layers: Sequence[Any]) -> list[Any]:
    """Return those of an environment's wrappers that only check or record."""
    dropped = []
    is_info_read = False  # as a wrapper of the user's may read what a recorder within it has put there
    for layer in layers[:-1]:
        name = type(layer).__name__
        if own_package(type(layer)):
            is_info_read = True
        elif name in CHECKERS or (name == RECORDER and not is_info_read):
            dropped.append(layer)
    return dropped


class WrapperCalls:
    """Drops the wrappers that only check or record, and watches those that normalise.

    Attributes:
        statistics: Those of the wrappers that normalise observations, if there are any.
        rewarding: The layer just within the first wrapper that normalises rewards, if there is one.
        on_raw_reward: What is given each reward of that layer. None where they are not wanted, as in a reset.
    """

    def __init__(self, layers: Sequence[Any]) -> None:
        """`layers` are from `layers_of`."""
        self.dropped = _dropped_wrappers(layers)
        of_observations = observation_normalisers(layers)
        of_rewards = reward_normalisers(layers)
        for layer in of_rewards:
            _hold_numbers(layer.return_rms)
        self.statistics = TranslatedStatistics(of_observations) if of_observations else None
        self.rewarding = of_rewards[0].env if of_rewards else None
        self.on_raw_reward: Callable[[Value], None] | None = None

        self._watched = [getattr(type(layer), name) for layer in self.dropped for name in ("reset", "step")]
        for layer in of_observations:
            self._watched += [getattr(type(layer.obs_rms), name, None) for name in UPDATES]
        if self.rewarding is not None:
            self._watched.append(type(self.rewarding).step)

    def translation_of(self, function: Value) -> Translation | None:
        """Return how a call of this function is translated, or None where the compiler's own way will do."""
        if isinstance(function, FunctionType) and function in self._watched:
            return partial(self._call, function)
        return library_calls.translation_of(function)

    def _call(
        self, method: FunctionType, translator: ObjectTranslator, owner: Value, /, *arguments: Value, **keywords: Value
    ) -> Value:
        def is_called_on(layer: Any) -> bool:
            return translator.as_it_changes(layer) is owner and getattr(type(layer), method.__name__, None) is method

        dropped = next(filter(is_called_on, self.dropped), None)
        if dropped is None:
            result = translator.inline(method, owner, *arguments, **keywords)
        else:
            _forget_figures(translator, dropped)
            inner_method = translator.attribute(translator.attribute(owner, "env"), method.__name__)
            result = translator.call(inner_method, *arguments, **keywords)

        if self.statistics and self.statistics.is_update(method, owner):
            self.statistics.take_if_frozen(translator)
        if self.on_raw_reward and method.__name__ == "step" and is_called_on(self.rewarding):
            self.on_raw_reward(translator.unpack(translator.current(result))[1])
        return result


def _hold_numbers(moments: Any) -> None:
    """Replace the arrays of no dimensions, with which moments begin, by the numbers that the first update leaves."""
    for name, value in vars(moments).items():
        if isinstance(value, np.ndarray) and value.ndim == 0:
            setattr(moments, name, value[()])


def _forget_figures(translator: ObjectTranslator, wrapper: Any) -> None:
    """Make a dropped recorder's figures unknown, so that no code can go on to read them as they were built."""
    if type(wrapper).__name__ != RECORDER:
        return
    unknown = translator.builder.opaque(f"{RECORDER} is dropped, and keeps no figures. Count them in your own class.")
    for name in vars(wrapper):
        if name.startswith("episode_") or name.endswith("_queue"):
            translator.set_attribute(translator.as_it_changes(wrapper), name, unknown)
