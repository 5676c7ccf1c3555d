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
from gpu_core.validation import Array, Number

PLAYERS = Number(2, 4, integer=True)
MOST_ACTIONS = 256  # of one player
MOST_STATES = 2**20
MOST_CELLS = 2**24  # of one player's table
MOST_OUTCOMES = 2**22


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
    """Two to four players, who act at once. `load_environment` and `game_from_function` build one.

    A joint action is numbered in row-major order, so the last player's action counts in ones.

    Attributes:
        name: What results call it.
        action_values: For each player, its actions.
        rewards: Shaped [outcome, player]. A repeated game has one outcome for each joint action.
        listing: Where the outcomes lead; None for a repeated game.
        memory: In a repeated game, the joint actions that make up a state. The latest counts in ones.
        state_values: In any other, its states.
        benchmarks: The players' mean reward a step under competition and under cooperation, or None.
        time_limit: The steps after which an episode is cut, or None.
        caveats: Warnings, by code.
        player_benchmarks: Each player's own two benchmarks, where they differ.
        observations: Shaped [player, state]: the number of what each sees there. None where all see the state.
        observation_values: For each player, what it can see, by number.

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
    player_benchmarks: tuple[tuple[float, float], ...] | None = None
    observations: Array | None = None
    observation_values: tuple[tuple[Any, ...], ...] | None = None
    kind = "game"
    is_stepped = False  # only a simulator can be stepped in Python
    trained_in = None  # players are scored where they learned, from the state in which training left them

    def __repr__(self) -> str:
        return f"Game({self.name!r}, players={self.players}, states={self.states}, actions={self.actions})"

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs no values, and may lack their classes."""
        action_numbers = tuple(tuple(range(count)) for count in self.actions)
        return vars(self) | {"state_values": None, "observation_values": None, "action_values": action_numbers}

    @property
    def players(self) -> int:
        """The count of players."""
        return len(self.action_values)

    @property
    def actions(self) -> tuple[int, ...]:
        """The count of each player's actions."""
        return tuple(map(len, self.action_values))

    @property
    def joint_actions(self) -> int:
        """The count of ways in which all the players can act."""
        return math.prod(self.actions)

    @property
    def states(self) -> int:
        """The count of states."""
        return len(self.listing.start) if self.listing else self.joint_actions**self.memory

    @property
    def observation_counts(self) -> tuple[int, ...]:
        """The count of different things that each player can see. Its table has a row for each."""
        if self.observations is None:
            return (self.states,) * self.players
        return tuple((self.observations.max(axis=1) + 1).tolist())

    @property
    def start(self) -> Array:
        """Each state's chance of being the first. A repeated game begins anywhere alike."""
        return self.listing.start if self.listing else np.full(self.states, 1 / self.states)

    @property
    def benchmarks_by_player(self) -> tuple[tuple[float, float] | None, ...]:
        """Each player's reward a step under competition and under cooperation, or None."""
        return self.player_benchmarks or (self.benchmarks,) * self.players

    @cached_property
    def ends(self) -> bool:
        """Whether the game has episodes."""
        if self.time_limit:
            return True
        return self.listing is not None and bool((self.listing.next_state == self.states).any())

    @cached_property
    def has_chance(self) -> bool:
        """Whether any joint action has several outcomes."""
        return self.listing is not None and bool(np.diff(self.listing.offsets).max() > 1)

    @cached_property
    def digest(self) -> str:
        """A hash of the content that results depend on. Names play no part."""
        digest = hashlib.sha256(f"{self.actions} {self.memory} {self.benchmarks}".encode())
        if self.player_benchmarks:
            digest.update(str(self.player_benchmarks).encode())
        if self.observations is not None:
            digest.update(b"observations" + self.observations.tobytes())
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
        listing = self.listing
        firsts = listing.offsets[cells]
        counts = listing.offsets[cells + 1] - firsts
        origin = np.repeat(np.arange(len(cells)), counts)
        place_in_cell = np.arange(len(origin)) - np.searchsorted(origin, origin)
        outcomes = firsts[origin] + place_in_cell
        return Moves(origin, listing.probability[outcomes], listing.next_state[outcomes], self.rewards[outcomes])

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
        header["player_benchmarks"] = self.player_benchmarks
        header["action_values"] = [list(map(to_json, values)) for values in self.action_values]
        header["state_values"] = None if self.state_values is None else list(map(to_json, self.state_values))
        arrays: dict[str, Any] = {"rewards": self.rewards}
        if self.listing is not None:
            arrays |= self.listing._asdict()
        if self.observations is not None:
            arrays["observations"] = self.observations
        if self.observation_values is not None:
            header["observation_values"] = [list(map(to_json, values)) for values in self.observation_values]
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
            rewards = stored["rewards"]
            listing = Listing(*(stored[name] for name in Listing._fields)) if "offsets" in stored else None
            observations = stored.get("observations")
        observation_values = None
        if "observation_values" in header:
            observation_values = tuple(tuple(map(from_json, values)) for values in header["observation_values"])
        state_values = header["state_values"]
        benchmarks = header["benchmarks"]
        player_benchmarks = header.get("player_benchmarks")
        return cls(
            name=header["name"],
            action_values=tuple(tuple(map(from_json, values)) for values in header["action_values"]),
            rewards=rewards,
            listing=listing,
            memory=header["memory"],
            state_values=None if state_values is None else tuple(map(from_json, state_values)),
            benchmarks=None if benchmarks is None else tuple(benchmarks),
            time_limit=header["time_limit"],
            player_benchmarks=None if player_benchmarks is None else tuple(map(tuple, player_benchmarks)),
            observations=observations,
            observation_values=observation_values,
        )


def check_game_size(name: str, actions: tuple[int, ...], states: int, advice: str = "") -> None:
    """Refuse a game that is too large. `advice` ends the message."""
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
