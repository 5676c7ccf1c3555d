"""Settings that are known before any result: a grid, or a random sequence."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.parameters import Declarations, complete, refuse_unused
from gpu_core.validation import Array
from sweeps.search.settings import Settings, hash_text
from sweeps.search.space import MOST_BLOCKS, MOST_SETTINGS, Block, SearchOptions


def branches(block: Block, declared: Declarations) -> Iterator[tuple[dict[str, Any], Block]]:
    """Each choice of the block's structural parameters, with the other axes that the choice uses."""
    structural = [name for name in block if declared[name].structural]
    some = {name: axis.at(np.zeros(1)) for name, axis in block.items()}
    for values in itertools.product(*(block[name].grid() for name in structural)):
        chosen = dict(zip(structural, values, strict=True))
        columns = complete(some | chosen, declared)
        used = {name for name in block if declared[name].used(columns)[0]}
        yield (
            {name: value for name, value in chosen.items() if name in used},
            {name: axis for name, axis in block.items() if name in used and name not in chosen},
        )


def check_parameters(sweep: SearchOptions) -> None:
    """Refuse a parameter that no setting can use, and a combination that no setting may have."""
    used: set[str] = set()
    kernels = sum(
        math.prod(axis.count for name, axis in block.items() if sweep.declared[name].structural)
        for block in sweep.blocks
    )
    if kernels > MOST_BLOCKS:
        raise InputError(
            f"parameters make {kernels:,} combinations of algorithm and size, but the limit is {MOST_BLOCKS:,}."
        )
    for block in sweep.blocks:
        for chosen, axes in branches(block, sweep.declared):
            complete(chosen | {name: axis.largest for name, axis in axes.items()}, sweep.declared)
            used |= {*chosen, *axes}
    refuse_unused((name for block in sweep.blocks for name in block), used, sweep.declared)


def grid(sweep: SearchOptions) -> Settings:
    parts = [branch for block in sweep.blocks for branch in branches(block, sweep.declared)]
    count = sum(math.prod(axis.count for axis in axes.values()) for _, axes in parts)
    _check_count(count)
    settings = []
    for chosen, axes in parts:
        mesh = np.meshgrid(*(axis.grid() for axis in axes.values()), indexing="ij")
        settings.append(
            Settings.of(
                complete(chosen | {name: each.ravel() for name, each in zip(axes, mesh, strict=True)}, sweep.declared)
            )
        )
    return Settings.union(settings)


def _check_count(count: int) -> None:
    if count > MOST_SETTINGS:
        raise InputError(
            f"parameters make {count:,} settings, but the limit is {MOST_SETTINGS:,}. "
            "Use fewer values, or method: random with fewer samples."
        )


def _shares(sweep: SearchOptions, block: int, names: list[str], count: int) -> list[Array]:
    """For each name, `count` numbers from 0 up to 1."""
    if sweep.method == "sobol" and names:
        from scipy.stats import qmc

        sequence = qmc.Sobol(len(names), rng=np.random.default_rng([sweep.random_seed, block]))
        return list(sequence.random_base2((count - 1).bit_length())[:count].T)
    # A stream for each parameter, so that adding one leaves the others' values alone.
    return [np.random.default_rng([sweep.random_seed, block, hash_text(name)]).random(count) for name in names]


def sample(sweep: SearchOptions, samples: int) -> Settings:
    """The first `samples` of an endless sequence, in which the blocks take turns."""
    parts, total = [], 0
    for index, block in enumerate(sweep.blocks[:samples]):
        count = len(range(index, samples, len(sweep.blocks)))
        crossed = {name: axis for name, axis in block.items() if getattr(axis, "crossed", False)}
        drawn = [name for name in block if name not in crossed and (block[name].count != 1)]
        _check_count(total := total + count * math.prod(axis.count for axis in crossed.values()))
        rows, *mesh = np.meshgrid(np.arange(count), *(axis.grid() for axis in crossed.values()), indexing="ij")
        columns = {name: axis.at(np.zeros(1)) for name, axis in block.items()}
        for name, shares in zip(drawn, _shares(sweep, index, drawn, count), strict=True):
            columns[name] = block[name].at(shares)[rows.ravel()]
        parts.append(
            Settings.of(
                complete(
                    columns | {name: each.ravel() for name, each in zip(crossed, mesh, strict=True)}, sweep.declared
                )
            )
        )
    return Settings.union(parts)
