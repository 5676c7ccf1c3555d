"""Settings that are known before any result: a grid, or a random sequence."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.parameters import Declarations, complete, refuse_unused
from gpu_core.validation import Array
from sweeps.search.settings import Settings, hash_text
from sweeps.search.space import MOST_BLOCKS, MOST_SETTINGS, Block, SearchOptions, rounded


def settings_of(sweep: SearchOptions, block: int, values: dict[str, Any], numbers: range) -> Settings:
    """Make settings from a block's columns, with the parameters that it computes. `numbers` has one for each."""
    if not sweep.computed[block]:
        return Settings.of(complete(values, sweep.declared))
    count = len(numbers)
    columns = {name: np.broadcast_to(column, count).tolist() for name, column in values.items()}
    configs = [{name: column[row] for name, column in columns.items()} for row in range(count)]
    # Such functions draw from the global generators, which are seeded so that the sweep repeats.
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        for row, config in zip(numbers, configs, strict=True):
            seed = hash_text(f"{sweep.random_seed} {block} {row}") % 2**32
            random.seed(seed)
            np.random.seed(seed)
            for name, function in sweep.computed[block].items():
                config[name] = _computed(name, function, config)
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
    for name in sweep.computed[block]:
        computed = [config[name] for config in configs]
        values = values | {name: rounded(sweep.declared[name].allowed.column(name, computed))}
    return Settings.of(complete(values, sweep.declared))


def _computed(name: str, function: Any, config: dict[str, Any]) -> Any:
    try:
        return function(dict(config))
    except Exception as error:  # the user's code may fail in any way at all
        raise InputError(f"parameters.{name} is a sample_from, which raised {type(error).__name__}: {error}") from error


def branches(block: Block, declared: Declarations) -> Iterator[tuple[dict[str, Any], Block]]:
    """Yield each choice of the block's structural parameters, with the other axes that the choice uses."""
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
    for block, computed in zip(sweep.blocks, sweep.computed, strict=True):
        if computed:  # what it uses is known only from its settings
            continue
        for chosen, axes in branches(block, sweep.declared):
            complete(chosen | {name: axis.largest for name, axis in axes.items()}, sweep.declared)
            used |= {*chosen, *axes}
    if not any(sweep.computed):
        refuse_unused((name for block in sweep.blocks for name in block), used, sweep.declared, _fixed_names(sweep))


def check_computed(sweep: SearchOptions, settings: Settings) -> None:
    """Refuse what `check_parameters` does, in a sweep with a sample_from."""
    if any(sweep.computed):
        used = [name for name in sweep.given_names if sweep.declared[name].used(settings.columns).any()]
        refuse_unused(sweep.given_names, used, sweep.declared, _fixed_names(sweep))


def _fixed_names(sweep: SearchOptions) -> set[str]:
    """Return the given parameters that no block sweeps."""
    swept = {name for block in sweep.blocks for name, axis in block.items() if axis.count != 1}
    return sweep.given_names - swept.union(*sweep.computed)


def grid(sweep: SearchOptions) -> Settings:
    parts: list[tuple[int, dict[str, Any], Block]] = []
    for index, block in enumerate(sweep.blocks):
        if sweep.computed[index]:  # which axes a choice uses is known only once the rest is computed
            parts.append((index, {}, block))
        else:
            parts += [(index, chosen, axes) for chosen, axes in branches(block, sweep.declared)]
    _check_count(sum(math.prod(axis.count for axis in axes.values()) for _, _, axes in parts))
    settings = []
    for index, chosen, axes in parts:
        mesh = np.meshgrid(*(axis.grid() for axis in axes.values()), indexing="ij")
        columns = {name: values.ravel() for name, values in zip(axes, mesh, strict=True)}
        settings.append(settings_of(sweep, index, chosen | columns, range(mesh[0].size if mesh else 1)))
    return Settings.union(settings)


def _check_count(count: int) -> None:
    if count > MOST_SETTINGS:
        raise InputError(
            f"parameters make {count:,} settings, but the limit is {MOST_SETTINGS:,}. "
            "Use fewer values, or method: random with fewer samples."
        )


def _shares(sweep: SearchOptions, block: int, names: list[str], count: int) -> list[Array]:
    """Draw, for each name, `count` numbers from 0 up to 1."""
    if sweep.method == "sobol" and names:
        from scipy.stats import qmc

        sequence = qmc.Sobol(len(names), rng=np.random.default_rng([sweep.random_seed, block]))
        return list(sequence.random_base2((count - 1).bit_length())[:count].T)
    # A stream for each parameter, so that adding one leaves the others' values alone.
    return [np.random.default_rng([sweep.random_seed, block, hash_text(name)]).random(count) for name in names]


def sample(sweep: SearchOptions, samples: int) -> Settings:
    """Return the first `samples` of an endless sequence, in which the blocks take turns."""
    parts = []
    total = 0
    for index, block in enumerate(sweep.blocks[:samples]):
        count = len(range(index, samples, len(sweep.blocks)))
        crossed = {name: axis for name, axis in block.items() if getattr(axis, "crossed", False)}
        drawn = [name for name in block if name not in crossed and (block[name].count != 1)]
        total += count * math.prod(axis.count for axis in crossed.values())
        _check_count(total)
        rows, *mesh = np.meshgrid(np.arange(count), *(axis.grid() for axis in crossed.values()), indexing="ij")
        columns = {name: axis.at(np.zeros(1)) for name, axis in block.items()}
        for name, shares in zip(drawn, _shares(sweep, index, drawn, count), strict=True):
            columns[name] = block[name].at(shares)[rows.ravel()]
        columns |= {name: values.ravel() for name, values in zip(crossed, mesh, strict=True)}
        parts.append(settings_of(sweep, index, columns, range(rows.size)))
    return Settings.union(parts)
