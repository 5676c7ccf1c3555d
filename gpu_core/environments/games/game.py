"""The one type that every game becomes."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np

from gpu_core.environments.archives import header_of, write_archive
from gpu_core.environments.tables.names import from_json, to_json
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, Number, refusal

PLAYERS = Number(2, 4, integer=True)
MOST_ACTIONS, MOST_STATES, MOST_CELLS, MOST_OUTCOMES = 256, 2**20, 2**24, 2**22


class Listing(NamedTuple):
    """The outcomes of each state and joint action, in that order, as a `Table` lists them."""

    offsets: Array
    probability: Array
    next_state: Array  # the count of states where it terminates
    start: Array  # [state]


class Moves(NamedTuple):
    """The outcomes of some states and joint actions."""

    origin: Array  # which of them each comes from
    probability: Array
    next_state: Array
    rewards: Array  # [outcome, player]


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """Two to four players, who all see one state. `load_environment` and `game_from_function` build one.

    A joint action is numbered in row-major order, so the last player's action counts in ones.

    Attributes:
        name: What results call it.
        action_values: For each player, its actions.
        rewards: Shaped [outcome, player]. A repeated game has one outcome for each joint action.
        listing: Where the outcomes lead; None for a repeated game.
        memory: In a repeated game, the joint actions that make up a state. The latest counts in ones.
        state_values: In any other, its states.
        benchmarks: A player's reward a step under competition and under cooperation, or None.
        time_limit: The steps after which an episode is cut, or None.
        caveats: Warnings, by code.

    Example:
        >>> load_environment("Pricing")
        Game('Pricing', players=2, states=225, actions=(15, 15))
    """

    name: str
    action_values: tuple[tuple[Any, ...], ...]
    rewards: Array
    listing: Listing | None = None
    memory: int = 0
    state_values: tuple[Any, ...] | None = None
    benchmarks: tuple[float, float] | None = None
    time_limit: int | None = None
    caveats: dict[str, str] = field(default_factory=dict)
    kind = "game"
    is_stepped = False

    def __repr__(self) -> str:
        return f"Game({self.name!r}, players={self.players}, states={self.states}, actions={self.actions})"

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs no values, and may lack their classes."""
        return vars(self) | {"state_values": None, "action_values": tuple(tuple(range(each)) for each in self.actions)}

    @property
    def players(self) -> int:
        """How many there are."""
        return len(self.action_values)

    @property
    def actions(self) -> tuple[int, ...]:
        """How many each player has."""
        return tuple(map(len, self.action_values))

    @property
    def joint_actions(self) -> int:
        """How many ways there are for all to act."""
        return math.prod(self.actions)

    @property
    def states(self) -> int:
        """How many there are."""
        return len(self.listing.start) if self.listing else self.joint_actions**self.memory

    @property
    def start(self) -> Array:
        """Each state's chance of being the first. A repeated game begins anywhere alike."""
        return self.listing.start if self.listing else np.full(self.states, 1 / self.states)

    @cached_property
    def ends(self) -> bool:
        """Whether it has episodes."""
        return bool(self.time_limit or (self.listing and (self.listing.next_state == self.states).any()))

    @cached_property
    def has_chance(self) -> bool:
        """Whether any joint action has several outcomes."""
        return bool(self.listing and np.diff(self.listing.offsets).max() > 1)

    @cached_property
    def digest(self) -> str:
        """A hash of the content that results depend on. Names play no part."""
        digest = hashlib.sha256(f"{self.actions} {self.memory} {self.benchmarks}".encode())
        for array in (self.rewards, *(self.listing or ())):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def moves(self, states: Array, joint_actions: Array) -> Moves:
        """List what may come of some joint actions.

        Args:
            states, joint_actions: Their numbers, in two arrays of one length.

        Returns:
            For each outcome its `origin` in those arrays, `probability`, `next_state` and `rewards`.

        Example:
            >>> load_environment("PrisonersDilemma").moves([0], [1]).rewards.tolist()
            [[0.0, 5.0]]
        """
        cells = np.asarray(states, np.int64) * self.joint_actions + joint_actions
        if self.listing is None:
            return Moves(np.arange(len(cells)), np.ones(len(cells)), cells % self.states, self.rewards[joint_actions])
        firsts, stops = self.listing.offsets[cells], self.listing.offsets[cells + 1]
        origin = np.repeat(np.arange(len(cells)), stops - firsts)
        outcomes = firsts[origin] + np.arange(len(origin)) - np.searchsorted(origin, origin)
        return Moves(
            origin, self.listing.probability[outcomes], self.listing.next_state[outcomes], self.rewards[outcomes]
        )

    def save(self, file: IO[bytes]) -> None:
        """Write it as .npz, with nothing pickled.

        Args:
            file: A file open for writing bytes.

        Returns:
            Nothing.

        Example:
            >>> with open("pricing.npz", "wb") as file:
            ...     load_environment("Pricing").save(file)
        """
        header = {name: getattr(self, name) for name in ("name", "kind", "memory", "benchmarks", "time_limit")}
        header["action_values"] = [list(map(to_json, each)) for each in self.action_values]
        header["state_values"] = self.state_values and list(map(to_json, self.state_values))
        arrays: dict[str, Any] = {"rewards": self.rewards, **(self.listing._asdict() if self.listing else {})}
        write_archive(file, header, arrays)

    @classmethod
    def read(cls, file: IO[bytes]) -> "Game":
        """Read what `save` wrote.

        Args:
            file: A file open for reading bytes.

        Returns:
            The `Game`.

        Example:
            >>> with open("pricing.npz", "w+b") as file:
            ...     load_environment("Pricing").save(file)
            ...     file.seek(0), Game.read(file).states
            (0, 225)
        """
        with np.load(file) as stored:
            header = header_of(stored)
            return cls(
                header["name"],
                tuple(tuple(map(from_json, each)) for each in header["action_values"]),
                stored["rewards"],
                Listing(*(stored[name] for name in Listing._fields)) if "offsets" in stored else None,
                header["memory"],
                header["state_values"] and tuple(map(from_json, header["state_values"])),
                header["benchmarks"] and tuple(header["benchmarks"]),
                header["time_limit"],
            )


def check_game_size(name: str, actions: tuple[int, ...], states: int, advice: str = "") -> None:
    limits = [
        (max(actions), MOST_ACTIONS, "actions for one player"),
        (math.prod(actions), MOST_OUTCOMES, "joint actions"),
        (states, MOST_STATES, "states"),
        (states * max(actions), MOST_CELLS, "values in one player's table"),
    ]
    for count, limit, what in limits:
        if count > limit:
            size = f"{count:,}" if count < 10**15 else "over 10^15"
            raise InputError(f"{name} has {size} {what}, but the limit is {limit:,}.{advice}")


def check_benchmarks(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, list | tuple) or len(given) != 2 or given[0] == given[1]:
        raise refusal("benchmarks", given, "two different rewards a step: the competitive one, then the cooperative")
    competitive, cooperative = FLOAT32.column("benchmarks", given).tolist()
    return competitive, cooperative
