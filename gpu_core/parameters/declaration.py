"""What is known of one parameter, and which settings use it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from gpu_core.errors import InputError
from gpu_core.foreign_names import advice_on_value
from gpu_core.validation import Array, Choice, Number

POSITIVE = ("above 0",)  # in `used_with`, this stands for every number above 0

# A column for each parameter, as one agent or one player of a game sees them. Row i is setting i.
View = Mapping[str, Array]


class Viewable(Protocol):
    """What a declaration needs of `Columns`."""

    def __getitem__(self, name: str, /) -> Array: ...

    def seen_by(self, player: int) -> View: ...

    def views(self) -> list[View]: ...

    @property
    def has_only_own_rules(self) -> bool: ...


def count_settings(columns: View) -> int:
    return len(next(iter(columns.values())))


def is_broadcast(column: Array) -> bool:
    """Tell whether a column is one value that has been broadcast, and so need not be read whole."""
    return column.strides[0] == 0


def among(column: Array, values: Iterable[str]) -> Array:
    """Return, for each setting, whether the column has one of these values."""
    distinct = column[:1] if is_broadcast(column) else column
    return np.broadcast_to(np.isin(distinct, list(values)), len(column))


@dataclass(frozen=True)
class Declaration:
    """One parameter.

    Attributes:
        default: None where a setting that uses the parameter must give it.
        structural: Whether it selects a kernel, so that a pack holds one value of it.
        used_with: A setting uses it if any of these other parameters has one of the listed values. Every setting does
            if there are none.
        ignored_by: The algorithms that do not use it, whatever the other parameters are.
        own_defaults: By algorithm, the defaults that take the place of `default`.
        is_quiet: Whether results leave it out while it is at its default, as those from before it was added do.
        is_fraction: Whether it is a schedule's fraction, which at 0 counts as not given.
        replaced_by: For a schedule's decay, the fraction that a setting may have in its place.
        follows_rule: Whether it is a rate, or a rate's schedule, that some rules never read.
        is_of_environment: Whether it sets a kwarg of the environment in which a setting trains.
        player: Where it overrides another parameter for one player of a game, that player's number, from 1.
    """

    name: str
    allowed: Number | Choice
    default: float | str | None
    meaning: str
    structural: bool = False
    used_with: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignored_by: tuple[str, ...] = ()
    own_defaults: Mapping[str, float | str] = field(default_factory=dict)
    is_quiet: bool = False
    is_fraction: bool = False
    replaced_by: str = ""
    follows_rule: bool = False
    is_of_environment: bool = False
    player: int = 0

    @property
    def selects_program(self) -> bool:
        """Whether a pack holds one value of it."""
        return self.structural or self.is_of_environment

    @property
    def base_name(self) -> str:
        """The name without any player's prefix: alpha for player2_alpha."""
        return self.name.partition("_")[2] if self.player else self.name

    @property
    def is_always_used(self) -> bool:
        return not (self.used_with or self.ignored_by)

    def defaults(self, algorithms: Array) -> Any:
        """Return a column of the defaults of settings with these algorithms, or one value if all have the same."""
        found: Any = self.default
        if not found:  # zero, or no default: the column then holds zeros of the parameter's own type
            is_whole = isinstance(self.allowed, Number) and self.allowed.integer
            found = 0 if is_whole else 0.0
        for algorithm, own in self.own_defaults.items():
            if own != self.default:
                found = np.where(algorithms == algorithm, own, found)
        return found

    def default_in(self, columns: Viewable) -> Any:
        """Return its default in these settings. An override's default is what the other players have."""
        if self.player:
            return columns[self.base_name]
        return self.defaults(columns["algorithm"])

    def checked(self, key: str, values: Any) -> Array:
        """Return the values as a column. `key` is what a refusal calls them."""
        try:
            return self.allowed.column(key, values)
        except InputError as error:
            for value in np.asarray(values, object).ravel().tolist():
                if advice := advice_on_value(self.base_name, value):
                    raise InputError(f"{error} {advice}") from None
            raise

    def as_given(self, column: Array) -> Array:
        """Return a column as results show it, with numbers in place of texts that are only numbers."""
        return self.allowed.as_given(column) if isinstance(self.allowed, Choice) else column

    def used(self, columns: Viewable) -> Array:
        """Return which settings use this parameter, for any player that it applies to."""
        if self.player:
            return self.used_by(columns.seen_by(self.player))
        common, *of_players = columns.views()
        used = self.used_by(common)
        if self.is_always_used:
            return used
        if self.follows_rule and columns.has_only_own_rules:  # so `algorithm` is no player's, and cannot use it
            used = used & np.any([self.used_by(view) for view in of_players], axis=0)
        for view in of_players:
            is_not_overridden = view[self.name] == common[self.name]
            used = used | (self.used_by(view) & is_not_overridden)
        return used

    def used_by(self, columns: View) -> Array:
        """Return which settings use this parameter, for one agent or one player."""
        used = np.full(count_settings(columns), not self.used_with)
        for name, values in self.used_with.items():
            if values == POSITIVE:
                used |= columns[name] > 0
            else:
                used |= among(columns[name], values)
        if self.is_fraction:
            used &= columns[self.base_name] > 0
        if self.replaced_by:
            used &= columns[self.replaced_by] == 0
        if self.ignored_by:
            used &= ~among(columns["algorithm"], self.ignored_by)
        return used
