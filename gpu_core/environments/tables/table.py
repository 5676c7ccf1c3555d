"""The one table type that every environment becomes."""

import hashlib
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from gpu_core.environments.archives import header_of, write_archive
from gpu_core.environments.tables.names import from_json, to_json
from gpu_core.validation import Array, Number

if TYPE_CHECKING:
    from gpu_core.agents.trained_in import TrainedIn
    from gpu_core.environments.tables.checking.origin import Origin

TIME_LIMIT = Number(1, 10**7, integer=True)
_ARRAYS = ("offsets", "probability", "next_state", "reward", "terminated", "start", "hidden", "features")
_VALUES = ("state_values", "action_values")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A finite MDP. Build one with `load_environment` or a `table_from_*` function, which check it.

    Attributes:
        name: What results call it.
        states, actions: Their counts.
        offsets: An action's outcomes lie at `offsets[cell]:offsets[cell + 1]`, where cell = state × actions + action.
            An action with none is illegal.
        probability, next_state, reward, terminated: A value for each outcome.
        start: Each state's probability of beginning an episode.
        hidden: States numbered from `states` on are hidden: the agent takes the i-th for state `hidden[i]`.
        time_limit: The steps after which an episode is cut, or None.
        eval_gamma: The default discount of the score.
        state_names, action_names: As text, or None.
        grid: For a grid world, a letter for each state, row by row.
        features: A network's input, shaped [state, input]. Without it, a state is one-hot.
        features_problem: Why the environment's own `features` cannot be that input, if it cannot.
        caveats: Warnings, by code, of where the table may differ from its source.
        state_values, action_values: The user's own objects, where they are not just the numbers from 0. States with
            names and no values are their names.
        origin: The environment whose `P` it was read from, if that can be stepped. It is neither saved nor pickled.
        trained_in: In a sweep, where the agents that it scores are trained, if that is elsewhere.

    Example:
        >>> load_environment("Taxi-v4")
        Table('Taxi-v4', states=500, actions=6, time_limit=200)
    """

    name: str
    states: int
    actions: int
    offsets: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Array
    start: Array
    hidden: Array
    time_limit: int | None = None
    eval_gamma: float = 1.0
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    grid: tuple[str, ...] | None = None
    features: Array | None = None
    features_problem: str | None = None
    caveats: dict[str, str] = field(default_factory=dict)
    state_values: tuple[Any, ...] | None = None
    action_values: tuple[Any, ...] | None = None
    origin: "Origin | None" = None
    trained_in: "TrainedIn | None" = None
    is_stepped = False  # only a simulator can be stepped in Python

    def __repr__(self) -> str:
        return f"Table({self.name!r}, states={self.states}, actions={self.actions}, time_limit={self.time_limit})"

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs no values and no origin, and may lack their classes."""
        return vars(self) | dict.fromkeys((*_VALUES, "origin"))

    @property
    def kind(self) -> str:
        """As against a simulator's "compiled" or "python"."""
        return "table"

    @cached_property
    def legal(self) -> Array:
        """[state, action], hidden states included."""
        return (self.offsets[1:] > self.offsets[:-1]).reshape(-1, self.actions)

    @cached_property
    def reachable(self) -> Array:
        """The states that an agent can stand in, in order."""
        from scipy.sparse import csgraph, csr_array

        # One more node, which leads to every start.
        source = len(self.start)
        starts = np.flatnonzero(self.start)
        goes_on = ~self.terminated
        edges_before = np.concatenate([[0], np.cumsum(goes_on)])[self.offsets[:: self.actions]]
        targets = np.concatenate([self.next_state[goes_on], starts]).astype(np.int32)
        pointers = np.append(edges_before, len(targets)).astype(np.int32)
        graph = csr_array((np.ones(len(targets)), targets, pointers), shape=(source + 1, source + 1))
        return np.sort(csgraph.breadth_first_order(graph, source, return_predecessors=False)[1:])

    @cached_property
    def can_end(self) -> bool:
        endings = np.diff(np.concatenate([[0], np.cumsum(self.terminated)])[self.offsets[:: self.actions]])
        return bool(endings[self.reachable].any())

    @cached_property
    def digest(self) -> str:
        """A hash of the content that results depend on. Names play no part."""
        digest = hashlib.sha256(f"{self.states} {self.actions}".encode())
        for array in self._arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def _arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}

    def save(self, file: IO[bytes], **extra: Array) -> None:
        """Write the table as .npz, with nothing pickled.

        Args:
            file: A file open for writing bytes.
            extra: More arrays to keep in it, by name.

        Returns:
            Nothing.

        Example:
            >>> with open("taxi.npz", "wb") as file:
            ...     load_environment("Taxi-v4").save(file)
        """
        arrays = self._arrays()
        header = {member.name: getattr(self, member.name) for member in fields(self) if member.name not in _ARRAYS}
        del header["origin"], header["trained_in"]
        header |= {name: header[name] and list(map(to_json, header[name])) for name in _VALUES}
        arrays |= extra
        write_archive(file, header, arrays)

    @classmethod
    def read(cls, file: IO[bytes]) -> "Table":
        """Read what `save` wrote.

        Args:
            file: A file open for reading bytes.

        Returns:
            The `Table`.

        Example:
            >>> with open("lake.npz", "w+b") as file:
            ...     load_environment("FrozenLake-v1").save(file)
            ...     _ = file.seek(0)
            ...     Table.read(file).states
            16
        """
        with np.load(file) as stored:
            header = header_of(stored)
            values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in header.items()}
            values |= {name: tuple(map(from_json, header[name])) for name in _VALUES if header.get(name)}
            return cls(**values, **{name: stored[name] for name in _ARRAYS if name in stored})
