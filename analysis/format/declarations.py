"""What a folder declares of its environments and metrics, under `declarations` in its summary.

Readers act on these, and never on the kind of an environment or on a list of metrics. So a new kind, or a new metric,
gets the figures and the sentences that it declares.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

Score = Literal["exact", "sampled", "long_run"]
Reference = Literal["optimum", "random", "benchmarks"]


@dataclass(frozen=True)
class DeclaredEnvironment:
    """How one environment's results are to be read.

    Attributes:
        noun: What sentences call it, such as "table".
        trained_on: What sentences call the thing that its agents step, such as "compiled code".
        score: What the greedy curve holds: an "exact" expected return, a "sampled" mean return, or the reward a step
            in the "long_run".
        references: The known levels that scores are set beside: the "optimum", the "random" policy's return, and the
            "benchmarks" of competition and cooperation.
        policy: What is saved of a winner: "actions", one for each state; "values", which are computed from an
            observation; or "players", each one's own table, which is no one policy to deploy.
        policy_figure: How that policy is drawn: as arrows over the "states" of a grid, over the "observations" that
            were sampled from it, or not at all.
        studies_play: Whether the folder holds a study of the winner's play: its equilibria and its deviations.
        answer: What a reader wants first: the "winner", or the "map" of scores over all the settings.
    """

    noun: str
    trained_on: str
    score: Score
    references: tuple[Reference, ...]
    policy: Literal["actions", "values", "players"]
    policy_figure: Literal["states", "observations"] | None
    studies_play: bool = False
    answer: Literal["winner", "map"] = "winner"

    @property
    def has_optimum(self) -> bool:
        return "optimum" in self.references

    @property
    def has_one_policy(self) -> bool:
        """Whether a winner has a policy that can be deployed, and so a model."""
        return self.policy != "players"

    def stored(self) -> dict[str, Any]:
        return asdict(self) | {"references": list(self.references)}

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> "DeclaredEnvironment":
        return cls(**_known_fields(cls, stored))


@dataclass(frozen=True)
class DeclaredMetric:
    """How one metric is to be read.

    Attributes:
        more_is_better: Its direction.
        curve: The learning curve that shows it best.
        depends_on: The keys of a sweep that must agree for two values to compare, beside those that every score needs.
    """

    more_is_better: bool
    curve: str = "greedy"
    depends_on: tuple[str, ...] = ()

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> "DeclaredMetric":
        return cls(**_known_fields(cls, stored))


@dataclass(frozen=True)
class Declarations:
    """All that a folder declares of its environments and metrics, by their names and in their order."""

    environments: dict[str, DeclaredEnvironment]
    metrics: dict[str, DeclaredMetric]

    @property
    def is_map(self) -> bool:
        """Whether the scores over all the settings are the answer, more than the winner is."""
        return any(environment.answer == "map" for environment in self.environments.values())

    @property
    def studies_play(self) -> bool:
        return any(environment.studies_play for environment in self.environments.values())


def _known_fields(declaration: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored values that this release reads, with tuples for lists. A later one may have declared more."""
    known = {field.name: stored[field.name] for field in fields(declaration) if field.name in stored}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in known.items()}
