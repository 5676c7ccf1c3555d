"""What an agent keeps of a simulator's values: a table over bins or tiles, or a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import write_encoding, write_network, write_policy
from analysis.policy import arrays_of, network_values
from analysis.wording import counted
from gpu_core import Simulator
from gpu_core.engine import (
    INPUT_LIMITS,
    NUDGE,
    PLAIN,
    Architecture,
    Encoding,
    Episode,
    GreedyPolicy,
    NetworkInputs,
    NetworkPolicy,
    NetworkRule,
    TablePolicy,
    encoding_of,
    greedy_policy,
    keeping,
    split_statistics,
)
from gpu_core.parameters import BINS
from gpu_core.validation import Array

MOST_CELLS = 48  # along each side of a map
WEIGHTS_PER_STEP = 500  # that take as long to go through as a table's agent takes over a step


class Representation(ABC):
    """One way to keep values. `q` is an agent's numbers as training returns them, with any statistics."""

    simulator: Simulator
    has_bins: bool

    @property
    @abstractmethod
    def size(self) -> int:
        """The count of numbers in `q`."""

    @property
    @abstractmethod
    def step_cost(self) -> int:
        """The cost of one step of scoring, where a table's is 1."""

    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """Return the parameters of a learner that keeps its values so."""

    @abstractmethod
    def greedy(self, q: Array, tie_break: str, q_init: float) -> GreedyPolicy:
        pass

    @abstractmethod
    def for_policy(self) -> dict[str, Any]:
        """Return its part of a `Policy`'s description."""

    @abstractmethod
    def save(self, place: Path, q: Array, tie_break: str) -> None:
        pass

    @abstractmethod
    def map_axes(self, episodes: Sequence[Episode]) -> list[Array]:
        """Return, for each dimension, the places at which to draw the policy that played these episodes."""

    def split(self, q: Array) -> tuple[Array, Array]:
        """Returns the agent's table or weights, and the statistics by which its observations are normalised."""
        return split_statistics(self.simulator.normalisation, q)

    def _dimensions(self, details: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        return [
            {
                "name": dimension.name,
                "low": dimension.low,
                "high": dimension.high,
                "labels": list(dimension.labels),
                **more,
            }
            for dimension, more in zip(self.simulator.observations.dimensions, details, strict=True)
        ]

    def _save_encoding(
        self, place: Path, statistics: Array, details: Sequence[Mapping[str, Any]], **whole: Any
    ) -> None:
        dimensions = self._dimensions(details)
        for dimension in dimensions:
            if not dimension["labels"]:
                del dimension["labels"]
        if self.simulator.normalisation:
            whole["normalisation"] = self.simulator.normalisation.described(statistics)
        write_encoding(place, {"dimensions": dimensions, **whole, "actions": self.simulator.action_names})


def _centres(low: float, high: float, steps: float, keeps_values: bool) -> Array:
    """Return the middle of each cell along one side of a map, or whole numbers where the values are such."""
    count = int(min(steps, MOST_CELLS))
    if keeps_values:
        return np.linspace(low, high, count).round()
    return low + (np.arange(count) + 0.5) * (high - low) / count


@dataclass(frozen=True)
class Bins(Representation):
    simulator: Simulator
    encoding: Encoding
    bins: str
    has_bins = True
    step_cost = 1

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
        for scale in self.encoding.scales:
            per_unit = 1 if scale.keeps_values else NUDGE * scale.bins * scale.steps_per_bin / (scale.high - scale.low)
            details.append(
                {
                    "top": scale.top,
                    "tiles": scale.tiles,
                    "steps_per_bin": scale.steps_per_bin,
                    "steps_per_unit": per_unit,
                }
            )
        return {"dimensions": self._dimensions(details), "tilings": self.encoding.tilings}

    def save(self, place: Path, q: Array, tie_break: str) -> None:

        q, statistics = self.split(q)
        scales, tilings = self.encoding
        shape = [scale.tiles for scale in scales]
        if tilings > 1:
            shape.insert(0, tilings)
        rows = (" ".join(map(str, indices)) for indices in np.ndindex(*shape))
        # A row has an action of its own only with one tiling, and no mask to rule it out.
        policy = greedy_policy(q, tie_break) if tilings == 1 and not self.simulator.has_masks else None
        write_policy(place, q, policy, rows, self.simulator.action_names)
        details = [{"bins": scale.bins, "keeps_values": scale.keeps_values} for scale in scales]
        self._save_encoding(place, statistics, details, tilings=tilings)

    def map_axes(self, episodes: Sequence[Episode]) -> list[Array]:
        return [
            _centres(scale.low, scale.high, scale.bins * scale.steps_per_bin, scale.keeps_values)
            for scale in self.encoding.scales
        ]


@dataclass(frozen=True)
class Network(Representation):
    simulator: Simulator
    architecture: Architecture
    keeper: Mapping[str, Any] = field(compare=False)  # the parameters of an agent that can hold it
    has_bins = False

    def __str__(self) -> str:
        architecture = self.architecture
        filters = f", {counted(architecture.conv, 'filter')}" if architecture.conv else ""
        hidden = "x".join(map(str, architecture.hidden))
        return f"a network with {counted(architecture.inputs.size, 'input')}{filters} and {hidden} hidden units"

    @property
    def size(self) -> int:
        return self.architecture.saved_numbers

    @property
    def step_cost(self) -> int:
        return 2 + self.size // WEIGHTS_PER_STEP

    def parameters(self) -> dict[str, Any]:
        return dict(self.keeper)

    def greedy(self, q: Array, tie_break: str, q_init: float) -> GreedyPolicy:
        weights, statistics = self.split(q)
        description = self.for_policy()
        network = partial(network_values, description, arrays_of(description, weights))
        return NetworkPolicy(network, tie_break, statistics)

    def _choices(self) -> list[dict[str, Any]]:
        return [{"is_choice": dimension.is_choice} for dimension in self.simulator.observations.dimensions]

    def _described(self) -> dict[str, Any]:
        """Describe it as `analysis.policy.networks` reads it."""
        architecture = self.architecture
        described: dict[str, Any] = {"widths": [architecture.inputs.size, *architecture.hidden, architecture.outputs]}
        if architecture.activation != "relu":
            described["activation"] = architecture.activation
        if architecture.layer_norm:
            described["layer_norm"] = True
        if architecture.conv:
            described |= {"image": list(architecture.inputs.shape), "filters": architecture.conv}
        if architecture.normalize in INPUT_LIMITS:
            described["input_limit"] = INPUT_LIMITS[architecture.normalize]
        if architecture.dueling:
            described["dueling"] = True
        if architecture.reading != PLAIN:
            described |= {"per_action": architecture.per_action, "reading": architecture.reading}
        return described

    def for_policy(self) -> dict[str, Any]:
        return {"dimensions": self._dimensions(self._choices()), **self._described()}

    def save(self, place: Path, q: Array, tie_break: str) -> None:
        weights, statistics = self.split(q)
        write_network(place, arrays_of(self._described(), weights))
        self._save_encoding(place, statistics, self._choices(), **self._described())

    def map_axes(self, episodes: Sequence[Episode]) -> list[Array]:
        seen = np.concatenate([episode.observations for episode in episodes])
        axes = []
        for dimension, values in zip(self.simulator.observations.dimensions, seen.T, strict=True):
            # Where a dimension has no bounds, the map covers the range that was seen.
            low, high = (dimension.low, dimension.high) if dimension.is_bounded else (values.min(), values.max())
            is_counted = dimension.is_whole or low == high
            axes.append(_centres(low, high, high - low + 1 if is_counted else MOST_CELLS, is_counted))
        return axes


def representation_for(simulator: Simulator, parameters: Mapping[str, Any], rule: NetworkRule | None) -> Representation:
    """Return the representation of a setting that uses these parameters. `rule` is its network's, if it has one."""
    if rule:
        inputs = NetworkInputs.observing(simulator.observations).described
        architecture = Architecture.of(parameters, rule, inputs, simulator.actions)
        return Network(simulator, architecture, keeping(parameters, rule))
    bins = BINS.check("bins", parameters.get("bins", "auto"))
    return Bins(simulator, encoding_of(simulator, BINS.counts(bins), int(parameters.get("tilings", 1))), bins)
