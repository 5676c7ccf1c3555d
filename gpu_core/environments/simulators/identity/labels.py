"""Leaving out of a description what only labels one build: a clock's reading, a run's id or a temporary path."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from gpu_core.environments.adapter import without_plain_wrappers
from gpu_core.environments.simulators.copies.prototype import Prototype
from gpu_core.environments.simulators.identity.construction import CLOCKS, Construction
from gpu_core.environments.simulators.identity.data_description import DataDescription, Leaf, Project
from gpu_core.environments.simulators.identity.probe import probe
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.source import Source

# In the description of a text: a path, an id in hexadecimal, or a time of day.
LABEL = re.compile(r"""['"].*([/\\]|[0-9a-f]{6}|\d\d:\d\d)""")
TICKS_PER_SECOND = (1, 1e3, 1e9)  # in which a clock's reading may be kept


def without_labels(leaves: list[Leaf], simulator: Simulator, source: Source) -> list[Leaf]:
    """Blank out the times, ids and temporary paths that differ in a second build which plays just as the first does.

    Any other difference may be a layout that `random_seed` does not fix, and so results are not reused.
    """
    clocks = _clock_ranges(source.construction)
    if source.construction.is_made or not any(_may_be_label(leaf, clocks) for leaf in leaves):
        return leaves
    try:
        twin, twin_leaves = _built_again(simulator.prototype, source)
        if twin_leaves == leaves or len(twin_leaves) != len(leaves):
            return leaves
        if probe(replace(simulator, prototype=twin)) != probe(simulator):
            return leaves
    except Exception:  # it may hold something, such as a port, that only one instance can have
        return leaves
    clocks = _clock_ranges(source.construction)  # which now take in the second build
    kept: list[Leaf] = []
    for leaf, twin_leaf in zip(leaves, twin_leaves, strict=True):
        is_label = leaf != twin_leaf and _may_be_label(leaf, clocks) and _may_be_label(twin_leaf, clocks)
        kept.append("label" if is_label else leaf)
    return kept


def _built_again(prototype: Prototype, source: Source) -> tuple[Prototype, list[Leaf]]:
    """Build the environment a second time, and return its prototype and its description."""
    with source.construction.again() as env:
        bare = without_plain_wrappers(env)
        twin = Prototype(bare, prototype.build, prototype.modules, prototype.folder, prototype.luck)
        description = DataDescription(prototype.package, Project(prototype, source.kwargs))
        return twin, description.leaves_of(twin, source.kwargs)


def _clock_ranges(construction: Construction) -> list[tuple[float, float]]:
    """Return each clock's reading before the environment was imported, and its reading now."""
    ranges = [(construction.files.started, time.time())]
    for start, clock in zip(construction.clocks, CLOCKS, strict=True):
        ranges.append((start, clock()))
    return ranges


def _may_be_label(leaf: Leaf, clocks: Sequence[tuple[float, float]]) -> bool:
    if not isinstance(leaf, str):
        return False
    try:
        number = float(leaf)
    except ValueError:
        return bool(LABEL.match(leaf))
    for ticks in TICKS_PER_SECOND:
        seconds = number / ticks
        if any(start <= seconds <= stop for start, stop in clocks):
            return True
    return False
