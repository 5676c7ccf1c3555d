"""The one type that every simulator becomes."""

from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from gpu_core.environments.archives import write_archive
from gpu_core.environments.info import InfoKey
from gpu_core.environments.simulators.actions import action_names
from gpu_core.environments.simulators.lasting.scored_state import Lasting, Spread
from gpu_core.environments.simulators.masks import MaskForm
from gpu_core.environments.simulators.normalising.statistics import Normalisation
from gpu_core.environments.simulators.observations import Observations

if TYPE_CHECKING:
    from gpu_core.agents.trained_in import TrainedIn
    from gpu_core.environments.simulators.checking.record import CheckRecord
    from gpu_core.environments.simulators.copies.prototype import Prototype
    from gpu_core.environments.simulators.simulator_code import SharedCode, SimulatorCode


@dataclass(frozen=True, eq=False, repr=False)
class Simulator:
    """An environment that is known only by `reset` and `step`. `load_environment` builds one, and checks it.

    Attributes:
        name: What results call it.
        kind: "compiled", or "python" where it is stepped in Python.
        code: For the first kind, its instructions.
        check: For the first kind, what a sweep's audit needs to hold them to the user's class again.
        why_stepped: For the second, the line that prevented compiling, and the cause.
        prototype: The environment as it was built, of which each agent gets a copy.
        observations: Its `dimensions` give each number's `name`, `low` and `high`.
        actions, action_values, action_names: Their count, what `step` is given for each, and that as text.
        has_masks: Whether its masks mark the legal actions.
        heeds_masks: Whether they would, if it gave any.
        mask_form: Where those masks are found, and which of their flags stand for each action.
        time_limit: The steps after which an episode is cut, or None.
        precision: The bits of its floats, where it is compiled.
        digest: A hash of all that results depend on.
        eval_gamma: The default discount of the score.
        caveats: Warnings, by code.
        bounds_problem: Why its observation cannot be cut into bins, if it cannot. A network needs none.
        normalisation: What its `NormalizeObservation` does, or None where it has none.
        normalises_rewards: Whether it has a `NormalizeReward`.
        seeds_once: Whether only a copy's first `reset` is given a seed, since a seed would restart more than its
            generators.
        code_keeps: For the first kind, what its instructions may keep through `reset`.
        is_used: Whether its copies have been played already, as those are that a curriculum is scored in.
        spread: Which episodes of a cycle its copies play, where not all.
        info: What is measured of the `info` of its scored episodes.
        trained_in: In a sweep, where the agents that it scores are trained, if that is elsewhere.
        shared: In a sweep, the code in which it trains together with others that differ only in their numbers.

    Example:
        >>> load_environment("CartPole-v1")
        Simulator('CartPole-v1', kind='compiled', dimensions=4, actions=2, time_limit=500)
    """

    name: str
    prototype: "Prototype"
    observations: Observations
    action_values: tuple[Any, ...]
    has_masks: bool
    mask_form: MaskForm
    time_limit: int | None
    precision: int = 64
    heeds_masks: bool = False
    code: "SimulatorCode | None" = None
    why_stepped: str | None = None
    digest: str = ""
    eval_gamma: float = 1.0
    caveats: dict[str, str] = field(default_factory=dict)
    bounds_problem: str | None = None
    check: "CheckRecord | None" = None
    normalisation: Normalisation | None = None
    normalises_rewards: bool = False
    seeds_once: bool = False
    code_keeps: Lasting = field(default_factory=Lasting)
    is_used: bool = False
    spread: Spread | None = None
    info: tuple[InfoKey, ...] = ()
    trained_in: "TrainedIn | None" = None
    shared: "SharedCode | None" = None

    def __post_init__(self) -> None:
        # A copy with other code, as with more room, shares none.
        if self.shared and self.shared.own is not self.code:
            object.__setattr__(self, "shared", None)

    def __repr__(self) -> str:
        sizes = f"dimensions={len(self.observations.dimensions)}, actions={self.actions}, time_limit={self.time_limit}"
        return f"Simulator({self.name!r}, kind={self.kind!r}, {sizes})"

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs only the instructions of one that is compiled."""
        return vars(self) | ({"prototype": None, "check": None} if self.code else {})

    @property
    def kind(self) -> str:
        return "compiled" if self.code else "python"

    @property
    def code_digest(self) -> str:
        """A name for its instructions. Unlike `digest`, it tells how much room they have."""
        return f"{self.digest} {self.code.room}" if self.code else self.digest

    @property
    def is_stepped(self) -> bool:
        """Whether Python steps it, since it is not compiled."""
        return self.code is None

    @property
    def actions(self) -> int:
        return len(self.action_values)

    @property
    def action_names(self) -> tuple[str, ...]:
        return action_names(self.action_values)

    def save(self, file: IO[bytes], **extra: np.ndarray) -> None:
        """Write a description as .npz, with no code and nothing pickled.

        Args:
            file: A file open for writing bytes.
            extra: More arrays to keep in it, by name.

        Returns:
            Nothing.

        Example:
            >>> with open("cartpole.npz", "wb") as file:
            ...     load_environment("CartPole-v1").save(file)
        """
        header = {name: getattr(self, name) for name in ("name", "kind", "action_names", "time_limit", "precision")}
        header |= {"grid": None, "dimensions": [dimension._asdict() for dimension in self.observations.dimensions]}
        write_archive(file, header, extra)
