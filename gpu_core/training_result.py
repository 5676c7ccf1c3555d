"""What training returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.simulators.normalising.statistics import split_statistics
from gpu_core.validation import Array

MOST_SHOWN = 10


class Curve(NamedTuple):
    """A learning curve, over the seeds that have a value at each point.

    Attributes:
        x: Where the points stand, in the budget's unit.
        count: How many seeds have a value, shaped [setting, point].
        mean: Their mean, of the same shape.
        std: Their sample standard deviation, of the same shape.

    Example:
        >>> train("FrozenLake-v1", steps=1000, eval_points=4).curves["greedy"].x.tolist()
        [250, 500, 750, 1000]
    """

    x: Array
    count: Array  # type: ignore[assignment]  # hides tuple.count
    mean: Array
    std: Array


@dataclass(frozen=True)
class Training:
    """What `train` returns. A column of `agents` is also `training["name"]` and `training.name`.

    Attributes:
        agents: The metrics (NaN where undefined), `steps`, `episodes` and `flags`, each shaped [setting, seed].
        curves: The `Curve` for each of `online`, `length` and `greedy`.
        q: The Q-tables, shaped [setting, seed, state, action], if they were asked for. An illegal action is -inf.
            For a learner with `policy_values`, or a fixed rule, they hold the values that were scored.
        device: "cuda" or "cpu".
        overflows: The lines of the user's learners at which agents diverged.
        statistics: With the Q-tables, where there is a `NormalizeObservation`: each agent's means, variances and count,
            one after another, shaped [setting, seed, number].

    Example:
        >>> train("FrozenLake-v1", seeds=3, steps=1000, q_tables=True).q.shape
        (1, 3, 16, 4)
    """

    agents: dict[str, Array]
    curves: dict[str, Curve]
    q: Array | None
    device: str
    overflows: tuple[str, ...] = ()
    statistics: Array | None = None

    def __repr__(self) -> str:
        settings, seeds = self["steps"].shape
        return f"Training(settings={settings}, seeds={seeds}, device={self.device!r})"

    def _repr_html_(self) -> str:
        """In a notebook: each metric's mean over the seeds, for the first settings."""
        import pandas as pd

        names = [name for name in self.agents if name != "flags"]
        means = pd.DataFrame({name: pd.DataFrame(self[name][:MOST_SHOWN]).mean(axis=1) for name in names})
        settings, seeds = self["steps"].shape
        caption = f"Means over {seeds:,} seeds, for {len(means)} of {settings:,} settings, trained on {self.device}."
        return (
            f"<p>{caption}</p>{means.rename_axis(columns='setting').to_html(na_rep='', float_format='{:.4g}'.format)}"
        )

    def __getitem__(self, name: str) -> Array:
        return self.agents[name]

    def __getattr__(self, name: str) -> Array:
        try:
            return self.__dict__["agents"][name]
        except KeyError:
            raise AttributeError(name) from None


def with_statistics_apart(training: Training, env: Any) -> Training:
    """Returns it as a user gets it. Until then an agent's statistics are further rows of its Q-table."""
    if training.q is None or env.kind != "python" or env.normalisation is None:
        return training
    q, statistics = split_statistics(env.normalisation, training.q)
    return replace(training, q=q, statistics=statistics)


def seed_split(count: int) -> int:
    """How many of these seeds are in the first of two parts: the largest power of two below their count.

    A curve over seeds is its two parts' curves pooled, down to single seeds. It therefore has the same bits however
    the seeds are shared out, so long as every cut is made here.
    """
    return 1 << (count - 1).bit_length() - 1


def pool_curves(left: Curve, right: Curve) -> Curve:
    """The curve over the seeds of both."""
    count = left.count + right.count
    left_mean, right_mean = (np.nan_to_num(curve.mean.astype(np.float64)) for curve in (left, right))
    with np.errstate(all="ignore"):
        mean = (left.count * left_mean + right.count * right_mean) / count
        squares = np.square(left_mean - right_mean) * left.count * right.count / count
        for curve in (left, right):
            squares += np.square(np.nan_to_num(curve.std.astype(np.float64))) * (curve.count - 1)
        std = np.where(count > 1, np.sqrt(squares / (count - 1)), np.nan)
        return Curve(left.x, count, mean.astype(np.float32), std.astype(np.float32))


def join_seeds(left: Training, right: Training) -> Training:
    return Training(
        {name: np.hstack([left[name], right[name]]) for name in left.agents},
        {name: pool_curves(curve, right.curves[name]) for name, curve in left.curves.items()},
        left.q if left.q is None or right.q is None else np.hstack([left.q, right.q]),
        left.device,
        tuple(dict.fromkeys(left.overflows + right.overflows)),
    )


def join_settings(parts: Sequence[Training], positions: Sequence[Array]) -> Training:
    """One result from parts that hold the settings at `positions`."""
    first, order = parts[0], np.argsort(np.concatenate(positions))
    if len(parts) == 1:
        return first

    def join(arrays: list[Array]) -> Array:
        return np.concatenate(arrays)[order]

    return Training(
        {name: join([part[name] for part in parts]) for name in first.agents},
        {
            name: Curve(curve.x, *(join([part.curves[name][field] for part in parts]) for field in (1, 2, 3)))
            for name, curve in first.curves.items()
        },
        None if first.q is None else join([part.q for part in parts if part.q is not None]),
        first.device,
        tuple(dict.fromkeys(line for part in parts for line in part.overflows)),
    )
