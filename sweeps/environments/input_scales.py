"""The warning for a network whose inputs are far from unit scale, and are not scaled for it."""

from collections.abc import Sequence

import numpy as np

from analysis.wording import counted, number, warning
from gpu_core import Simulator, Table
from gpu_core.engine import Episode
from gpu_core.parameters import Columns
from gpu_core.validation import Array
from sweeps.environments.base import Warnings

LARGE, SMALL = 100, 1e-3  # of an input's root mean square
MOST_NAMED = 3


def _has_unscaled(columns: Columns) -> bool:
    return bool(columns.is_network.any() and (columns.is_network & (columns["normalize"] == "none")).any())


def observation_warnings(simulator: Simulator, episodes: Sequence[Episode], columns: Columns) -> Warnings:
    """Judge the observations of random play. A choice is one-hot, so its size does not matter."""
    if not _has_unscaled(columns):
        return
    dimensions = simulator.observations.dimensions
    quantities = [index for index, dimension in enumerate(dimensions) if not dimension.is_choice]
    inputs = np.concatenate([episode.observations for episode in episodes])[:, quantities]
    remedy = "Give normalize: running or bounds, or scale the observation to about 1 in your class."
    yield from _warnings(simulator.name, [dimensions[index].name for index in quantities], inputs, remedy)


def feature_warnings(title: str, table: Table, columns: Columns) -> Warnings:
    if _has_unscaled(columns) and table.features is not None:
        names = [f"feature {index}" for index in range(table.features.shape[1])]
        remedy = "Give normalize: bounds, scale the features to about 1, or give env.features: one_hot."
        yield from _warnings(title, names, table.features, remedy)


def _warnings(title: str, names: Sequence[str], inputs: Array, remedy: str) -> Warnings:
    """Warn of the inputs that are far from 1 in size. `inputs` is [sample, input]."""
    with np.errstate(over="ignore"):
        sizes = np.sqrt(np.mean(np.square(inputs), axis=0, dtype=np.float64))
    # One large input swamps the others. A small one is only lost if it tells samples apart.
    varies = inputs.min(axis=0) < inputs.max(axis=0)
    largest = np.abs(inputs).max(axis=0)
    far = np.flatnonzero((sizes >= LARGE) | (varies & (largest < SMALL)))
    if not len(far):
        return
    rounded = [float(f"{size:.2g}") for size in sizes]
    listed = ", ".join(f"{names[index]} is about {number(rounded[index])}" for index in far[:MOST_NAMED])
    if len(far) > MOST_NAMED:
        listed += ", and so on"
    yield warning(
        "inputs_unscaled",
        f"a network takes its inputs as they are, and {title} has {counted(len(far), 'input')} far from 1 in size, "
        f"so it may learn nothing: {listed}. {remedy}",
    )
