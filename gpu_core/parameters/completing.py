"""From the values that were given to a checked column for every parameter."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.parameters.catalogue import PARAMETERS, Declarations
from gpu_core.parameters.columns import Columns, select
from gpu_core.parameters.combinations import refuse_combinations, refuse_for_algorithm
from gpu_core.parameters.declaration import Declaration, View, among
from gpu_core.validation import Array


def complete(given: Mapping[str, Any], declared: Declarations = PARAMETERS) -> Columns:
    """Return checked columns of one length for every parameter.

    Each given parameter has one value, or a column of them. A value that its setting ignores becomes the default, so
    that settings which train alike are equal.
    """
    checked = {name: _checked_column(name, values, declared) for name, values in given.items()}
    algorithms = checked.get("algorithm", np.array(["q_learning"]))
    columns = _with_defaults(checked, algorithms, declared)
    _reset_unused(columns, checked)
    if not declared.players:  # or else each player's algorithm is held to that player's own columns, below
        _refuse_for_algorithms(columns, algorithms)
    refuse_combinations(columns)
    for player in declared.players:
        of_player(columns, player)
    return columns


def of_player(columns: Columns, player: int) -> Columns:
    """Return one player's columns, checked as a single agent's are. Players count from 1."""
    if not columns.declared.players:
        return columns
    return complete(columns.seen_by(player), columns.declared.for_one_player)


def _checked_column(name: str, values: Any, declared: Declarations) -> Array:
    if hasattr(values, "to_numpy"):  # as a column of pandas has
        values = values.to_numpy()
    if isinstance(values, np.ndarray):
        if values.ndim > 1:
            raise InputError(f"{name} has shape {values.shape}, but must be one value or one column of values.")
        is_column = values.ndim == 1
    else:
        is_column = isinstance(values, list | tuple | range)
    return declared.named(name).checked(name, values if is_column else [values])


def _common_length(checked: View) -> int:
    """Return the number of settings. A column of one value serves them all."""
    lengths = {name: len(column) for name, column in checked.items() if len(column) != 1}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        raise InputError(f"parameter columns must have one length, of at least 1, but have {lengths}.")
    return max(lengths.values(), default=1)


def _with_defaults(checked: View, algorithms: Array, declared: Declarations) -> Columns:
    """Return the given columns, and those of the defaults of all other parameters, at one length."""
    count = _common_length(checked)
    columns = Columns({}, declared)
    for name, parameter in declared.items():
        values = checked[name] if name in checked else parameter.defaults(algorithms)
        columns[name] = np.broadcast_to(values, count)

    # An override that is not given takes what is given for all players, or else the default of its player's algorithm.
    for name, parameter in declared.in_order.items():
        if not parameter.player or name in checked:
            continue
        if parameter.base_name in checked:
            values = checked[parameter.base_name]
        elif parameter.base_name == "algorithm":
            values = parameter.defaults(algorithms)
        else:  # the player's algorithm comes first, and so is known by now
            values = parameter.defaults(columns.seen_by(parameter.player)["algorithm"])
        columns[name] = np.broadcast_to(values, count)
    return columns


def _reset_unused(columns: Columns, given: Collection[str]) -> None:
    """Put the default in place of each value that its setting ignores, and refuse a setting that lacks one."""
    for name, parameter in columns.declared.in_order.items():
        if parameter.is_always_used:
            continue
        if parameter.replaced_by and not parameter.player:
            _refuse_decay_with_fraction(parameter, columns)
        if name in given or parameter.player:
            columns[name] = np.where(parameter.used(columns), columns[name], parameter.default_in(columns))
        elif parameter.default is None:
            _refuse_lacking(parameter, columns, given)


def _refuse_decay_with_fraction(decay: Declaration, columns: Columns) -> None:
    fraction = columns.declared[decay.replaced_by]
    for view in columns.views():
        if (fraction.used_by(view) & (view[decay.name] > 0)).any():
            raise InputError(
                f"{decay.name} and {fraction.name} are both given, but a linear schedule takes one or the other. To "
                "try both, put them in separate blocks of parameters."
            )


def _refuse_lacking(parameter: Declaration, columns: Columns, given: Collection[str]) -> None:
    """Refuse a setting that uses a parameter which has no default, and is not given."""
    views: list[View] = [columns]
    for player in columns.declared.players:
        if f"player{player}_{parameter.name}" not in given:
            views.append(columns.seen_by(player))

    for view in views:
        is_lacking = parameter.used_by(view) & ~among(view["algorithm"], parameter.own_defaults)
        if not is_lacking.any():
            continue
        cause = next(iter(parameter.used_with))
        message = f"{cause}: {view[cause][is_lacking][0]} needs {parameter.name}, {parameter.allowed}."
        if parameter.replaced_by:
            message += f" A linear schedule may have {parameter.replaced_by}, above 0, in its place."
        if any(name.endswith(f"_{parameter.name}") for name in given):
            message += f" In a game, give one player's as plain {parameter.name}, and override it for the others."
        raise InputError(message)


def _refuse_for_algorithms(columns: Columns, algorithms: Array) -> None:
    """Hold each setting to its own algorithm. `algorithms` is their column as given, which may be one value."""
    for name in np.unique(algorithms).tolist():
        own = columns
        if len(algorithms) > 1:
            own = select(columns, among(columns["algorithm"], [name]))
        refuse_for_algorithm(columns.declared.algorithms[name], own)
