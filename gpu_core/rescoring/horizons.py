"""Whether one setting's agents need a longer horizon than the default, where there is no time limit."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.traits import CutAgents
from gpu_core.errors import InputError
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.rescoring.cut_flags import share_cut
from gpu_core.rescoring.kept_networks import keeping
from gpu_core.rescoring.kept_tables import scored_episodes
from gpu_core.validation import Array


class FirstHorizon(int):
    """An `eval_horizon` that is no choice of the user's, but a default that was worked out elsewhere."""


def is_open_ended(env: Environment, protocol: Protocol, given_horizon: int | None) -> bool:
    """Say whether only a horizon that the user did not choose ends the scoring of a long episode."""
    if given_horizon is not None and not isinstance(given_horizon, FirstHorizon):
        return False
    return env.time_limit is None and protocol.eval_gamma == 1 and traits_of(env).horizons.has_episodes


def may_lengthen(env: Environment, protocol: Protocol, given_horizon: int | None) -> bool:
    """Say whether what agents learn can lead to a longer horizon than the protocol's."""
    return is_open_ended(env, protocol, given_horizon) and traits_of(env).horizons.may_lengthen


def longer_horizon(env: Environment, protocol: Protocol, setting: Columns, flags: Array, q: Array) -> int | None:
    """Return the horizon that one setting's episodes need; None where 1% or fewer are cut, or they do not end.

    Args:
        env: Where its agents were trained.
        protocol: What they were scored by.
        setting: Its parameters.
        flags: Those of all its agents.
        q: The tables of the agents whose episodes are to be played on.
    """

    def score(scoring: Protocol, tables: Array, trials: Sequence[int]) -> Array:
        return scored_episodes(env, scoring, _shape_of(setting), tables, trials)

    agents = CutAgents(q, float(share_cut(flags)), score)
    return traits_of(env).horizons.needed_by(agents, protocol)


def _shape_of(setting: Columns) -> dict[str, Any]:
    """Return those of its parameters that turn a table into a policy."""
    shape = {"tie_break": setting["tie_break"][0]}
    if rule := setting.algorithm.network:
        return shape | keeping({name: column[0].item() for name, column in setting.items()}, rule)
    return shape | {"bins": setting["bins"][0], "tilings": setting["tilings"][0]}


def protocol_with_horizon(env: Environment, options: Mapping[str, Any], horizon: int) -> Protocol:
    """Resolve the protocol again from `resolve_protocol`'s `options`, since other defaults depend on the horizon."""
    try:
        return resolve_protocol(env, **{**options, "eval_horizon": horizon})
    except InputError as error:
        raise InputError(
            f"episodes on {env.name} need a horizon of {horizon:,} steps to end. Then {error} Give fewer "
            "eval_episodes, or an eval_horizon at which to cut them."
        ) from None
