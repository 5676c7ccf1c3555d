"""What training returns, and how the results of its parts are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpu_core.metrics import CURVES
from gpu_core.validation import Array

MOST_SHOWN = 10  # settings, in a notebook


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
        curves: The `Curve` for each of `online`, `length` and `greedy`, and `log_NAME` for what a learner logs.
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
        """Show a notebook each metric's mean over the seeds, for the first settings."""
        import pandas as pd

        names = [name for name in self.agents if name != "flags"]
        means = pd.DataFrame({name: pd.DataFrame(self[name][:MOST_SHOWN]).mean(axis=1) for name in names})
        settings, seeds = self["steps"].shape
        caption = f"Means over {seeds:,} seeds, for {len(means)} of {settings:,} settings, trained on {self.device}."
        table = means.rename_axis(columns="setting").to_html(na_rep="", float_format="{:.4g}".format)
        return f"<p>{caption}</p>{table}"

    def __getitem__(self, name: str) -> Array:
        return self.agents[name]

    def __getattr__(self, name: str) -> Array:
        try:
            return self.__dict__["agents"][name]
        except KeyError:
            raise AttributeError(name) from None


def seed_split(count: int) -> int:
    """Return how many of these seeds are in the first of two parts: the largest power of two below their count.

    A curve over seeds is its two parts' curves pooled, down to single seeds. It therefore has the same bits however
    the seeds are shared out, so long as every cut is made here.
    """
    return 1 << ((count - 1).bit_length() - 1)


def pool_curves(left: Curve, right: Curve) -> Curve:
    """Return the curve over the seeds of both."""
    count = left.count + right.count
    left_mean = np.nan_to_num(left.mean.astype(np.float64))
    right_mean = np.nan_to_num(right.mean.astype(np.float64))
    with np.errstate(all="ignore"):
        mean = (left.count * left_mean + right.count * right_mean) / count
        squares = np.square(left_mean - right_mean) * left.count * right.count / count
        for curve in (left, right):
            squares += np.square(np.nan_to_num(curve.std.astype(np.float64))) * (curve.count - 1)
        std = np.where(count > 1, np.sqrt(squares / (count - 1)), np.nan)
        return Curve(left.x, count, mean.astype(np.float32), std.astype(np.float32))


def curve_over_seeds(x: Array, values: Array) -> Curve:
    """Pool agents' own curves, [setting, seed, point], in the order of `seed_split`. NaN is left out."""

    def of_seeds(curve: Curve, seeds: slice | int) -> Curve:
        return Curve(x, curve.count[:, seeds], curve.mean[:, seeds], curve.std[:, seeds])

    # Each round pools neighbours, and carries an odd one over.
    blocks = Curve(x, np.isfinite(values).astype(np.int32), values, np.full_like(values, np.nan))
    while (count := blocks.count.shape[1]) > 1:
        paired = count - count % 2
        pooled = pool_curves(of_seeds(blocks, slice(0, paired, 2)), of_seeds(blocks, slice(1, paired, 2)))
        odd = of_seeds(blocks, slice(paired, count))
        blocks = Curve(x, *(np.concatenate(pair, axis=1) for pair in zip(pooled[1:], odd[1:], strict=True)))
    return of_seeds(blocks, 0)


def join_seeds(left: Training, right: Training) -> Training:
    """Return one result from two that have the same settings, with the seeds of `left` first."""
    agents = {name: np.hstack([left[name], right[name]]) for name in left.agents}
    curves = {name: pool_curves(curve, right.curves[name]) for name, curve in left.curves.items()}
    q = left.q
    if left.q is not None and right.q is not None:
        q = np.hstack([left.q, right.q])
    return Training(agents, curves, q, left.device, _distinct_overflows([left, right]))


def join_settings(parts: Sequence[Training], positions: Sequence[Array]) -> Training:
    """Return one result from parts that hold the settings at `positions`."""
    first = parts[0]
    if len(parts) == 1:
        return first
    order = np.argsort(np.concatenate(positions))

    def join(arrays: list[Array]) -> Array:
        return np.concatenate(arrays)[order]

    def join_curves(curves: list[Curve]) -> Curve:
        return Curve(
            x=curves[0].x,
            count=join([curve.count for curve in curves]),
            mean=join([curve.mean for curve in curves]),
            std=join([curve.std for curve in curves]),
        )

    parts = _with_all_logs(parts)
    first = parts[0]
    agents = {name: join([part[name] for part in parts]) for name in first.agents}
    curves = {name: join_curves([part.curves[name] for part in parts]) for name in first.curves}
    q = None
    if first.q is not None:
        q = join([part.q for part in parts if part.q is not None])
    return Training(agents, curves, q, first.device, _distinct_overflows(parts))


def _with_all_logs(parts: Sequence[Training]) -> list[Training]:
    """Give each part the metrics and curves that only others' learners log, with no values."""
    names = dict.fromkeys(name for part in parts for name in part.curves if name not in CURVES)
    filled = []
    for part in parts:
        online = part.curves["online"]
        undefined = np.full_like(online.mean, np.nan)
        lacking = [name for name in names if name not in part.curves]
        agents = part.agents | dict.fromkeys(lacking, np.full(part["steps"].shape, np.nan, np.float32))
        curves = part.curves | dict.fromkeys(lacking, Curve(online.x, 0 * online.count, undefined, undefined))
        filled.append(replace(part, agents=agents, curves=curves))
    return filled


def _distinct_overflows(parts: Sequence[Training]) -> tuple[str, ...]:
    lines = [line for part in parts for line in part.overflows]
    return tuple(dict.fromkeys(lines))
