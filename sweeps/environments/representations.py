"""What an agent keeps of a simulator's values: a table over bins or tiles, or a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import write_encoding, write_network, write_policy
from analysis.policy import layers_of
from analysis.wording import counted
from gpu_core import Simulator
from gpu_core.engine import (
    NUDGE,
    Encoding,
    Episode,
    GreedyPolicy,
    NetworkInputs,
    NetworkPolicy,
    TablePolicy,
    encoding_of,
    greedy_policy,
    split_statistics,
)
from gpu_core.parameters import BINS
from gpu_core.validation import HIDDEN, Array

MOST_CELLS = 48  # along each side of a map
WEIGHTS_PER_STEP = 500  # that take as long to go through as a table's agent takes over a step


class Representation(ABC):
    """`q` is one agent's numbers, as training returns them: with its statistics, where it has any."""

    simulator: Simulator
    has_bins: bool

    @property
    @abstractmethod
    def size(self) -> int:
        """Of `q`."""

    @property
    @abstractmethod
    def step_cost(self) -> int:
        """Of scoring, where a table's is 1."""

    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """Of a learner that keeps its values so."""

    @abstractmethod
    def greedy(self, q: Array, tie_break: str, q_init: float) -> GreedyPolicy:
        pass

    @abstractmethod
    def for_policy(self) -> dict[str, Any]:
        """Its part of a `Policy`'s description."""

    @abstractmethod
    def save(self, place: Path, q: Array, tie_break: str) -> None:
        pass

    @abstractmethod
    def map_axes(self, episodes: Sequence[Episode]) -> list[Array]:
        """For each dimension, the places at which to draw the policy that played these."""

    def split(self, q: Array) -> tuple[Array, Array]:
        """Returns the agent's table or weights, and the statistics by which its observations are normalised."""
        return split_statistics(self.simulator.normalisation, q)

    def _dimensions(self, details: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        return [
            {"name": each.name, "low": each.low, "high": each.high, "labels": list(each.labels), **more}
            for each, more in zip(self.simulator.observations.dimensions, details, strict=True)
        ]

    def _save_encoding(
        self, place: Path, statistics: Array, details: Sequence[Mapping[str, Any]], **whole: Any
    ) -> None:
        dimensions = [{key: value for key, value in each.items() if value != []} for each in self._dimensions(details)]
        if self.simulator.normalisation:
            whole["normalisation"] = self.simulator.normalisation.described(statistics)
        write_encoding(place, {"dimensions": dimensions, **whole, "actions": self.simulator.action_names})


def _centres(low: float, high: float, steps: float, keeps_values: bool) -> Array:
    count = int(min(steps, MOST_CELLS))
    return (
        np.linspace(low, high, count).round() if keeps_values else low + (np.arange(count) + 0.5) * (high - low) / count
    )


@dataclass(frozen=True)
class Bins(Representation):
    simulator: Simulator
    encoding: Encoding
    bins: str
    has_bins, step_cost = True, 1

    def __str__(self) -> str:
        return str(self.encoding)

    @property
    def size(self) -> int:
        return self.encoding.rows * self.simulator.actions

    def parameters(self) -> dict[str, Any]:
        return {"bins": self.bins, "tilings": self.encoding.tilings}

    def greedy(self, q: Array, tie_break: str, q_init: float) -> GreedyPolicy:
        weights, statistics = self.split(q)
        return TablePolicy(self.encoding, weights, tie_break, q_init, statistics)

    def for_policy(self) -> dict[str, Any]:
        details = []
        for each in self.encoding.scales:
            per_unit = 1 if each.keeps_values else NUDGE * each.bins * each.steps_per_bin / (each.high - each.low)
            details.append(
                {"top": each.top, "tiles": each.tiles, "steps_per_bin": each.steps_per_bin, "steps_per_unit": per_unit}
            )
        return {"dimensions": self._dimensions(details), "tilings": self.encoding.tilings}

    def save(self, place: Path, q: Array, tie_break: str) -> None:
        """A row has an action of its own only with one tiling, and no mask to rule it out."""
        q, statistics = self.split(q)
        scales, tilings = self.encoding
        tiles = [each.tiles for each in scales]
        rows = (" ".join(map(str, each)) for each in np.ndindex(*[tilings] * (tilings > 1), *tiles))
        policy = greedy_policy(q, tie_break) if tilings == 1 and not self.simulator.has_masks else None
        write_policy(place, q, policy, rows, self.simulator.action_names)
        details = [{"bins": each.bins, "keeps_values": each.keeps_values} for each in scales]
        self._save_encoding(place, statistics, details, tilings=tilings)

    def map_axes(self, episodes: Sequence[Episode]) -> list[Array]:
        return [
            _centres(each.low, each.high, each.bins * each.steps_per_bin, each.keeps_values)
            for each in self.encoding.scales
        ]


@dataclass(frozen=True)
class Network(Representation):
    simulator: Simulator
    inputs: NetworkInputs
    hidden: str
    has_bins = False

    def __str__(self) -> str:
        return f"a network with {counted(self.widths[0], 'input')} and {self.hidden} hidden units"

    @property
    def widths(self) -> list[int]:
        return [len(self.inputs.sources), *HIDDEN.counts(self.hidden), self.simulator.actions]

    @property
    def size(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def step_cost(self) -> int:
        return 2 + self.size // WEIGHTS_PER_STEP

    def parameters(self) -> dict[str, Any]:
        return {"algorithm": "dqn", "hidden": self.hidden, "replay_size": 0}

    def greedy(self, q: Array, tie_break: str, q_init: float) -> GreedyPolicy:
        weights, statistics = self.split(q)
        return NetworkPolicy(self.inputs, layers_of(weights, self.widths), tie_break, statistics)

    def _choices(self) -> list[dict[str, Any]]:
        return [{"is_choice": each.is_choice} for each in self.inputs.dimensions]

    def for_policy(self) -> dict[str, Any]:
        return {"dimensions": self._dimensions(self._choices()), "widths": self.widths}

    def save(self, place: Path, q: Array, tie_break: str) -> None:
        weights, statistics = self.split(q)
        write_network(place, layers_of(weights, self.widths))
        self._save_encoding(place, statistics, self._choices(), widths=self.widths)

    def map_axes(self, episodes: Sequence[Episode]) -> list[Array]:
        """Where a dimension has no bounds, over the range that was seen."""
        axes, seen = [], np.concatenate([each.observations for each in episodes])
        for each, values in zip(self.inputs.dimensions, seen.T, strict=True):
            low, high = (each.low, each.high) if each.is_bounded else (values.min(), values.max())
            is_counted = each.is_whole or low == high
            axes.append(_centres(low, high, high - low + 1 if is_counted else MOST_CELLS, is_counted))
        return axes


def representation_for(simulator: Simulator, parameters: Mapping[str, Any]) -> Representation:
    """`parameters` are those that a setting uses."""
    if "hidden" in parameters:
        hidden = HIDDEN.check("hidden", parameters["hidden"])
        return Network(simulator, NetworkInputs(simulator.observations.dimensions), hidden)
    bins = BINS.check("bins", parameters.get("bins", "auto"))
    return Bins(simulator, encoding_of(simulator, BINS.counts(bins), int(parameters.get("tilings", 1))), bins)
