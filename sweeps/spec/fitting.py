"""Fitting a sweep to its environments: the defaults that they set, and what they refuse."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_core import InputError
from sweeps.environments import Environment
from sweeps.spec.document import Document
from sweeps.spec.sweep import Sweep

GREEDY_RETURNS = ("greedy_return", "mean_greedy_return")


def suited_to(environments: Sequence[Environment], sweep: Sweep, document: Document) -> Sweep:
    """Return the sweep with its environments' defaults. What they refuse is noted in the document."""
    with document.at("env"):
        _check_together(environments, sweep)
    with document.at("parameters"):
        for environment in environments:
            sweep = replace(sweep, blocks=[environment.suited_block(block) for block in sweep.blocks])
            sweep = replace(sweep, declared=environment.suited_declarations(sweep.declared))
    if environments and "metric" not in document.values:
        # Environments that may share a sweep have the same default.
        sweep = replace(sweep, metric=environments[0].default_metric)
    else:
        with document.at("metric"):
            for environment in environments:
                if problem := environment.why_not_ranked_by(sweep.metric):
                    raise InputError(f"metric is '{sweep.metric}', but env {environment.name} {problem}.")
    with document.at("scale"):
        _check_scale(environments, sweep)
    return sweep


def _check_together(environments: Sequence[Environment], sweep: Sweep) -> None:
    if not sweep.conditions:
        for environment in environments:
            environment.check_beside(environments)
        return
    # Conditions are never averaged, so they need only be reported alike.
    kinds = {(environment.declared.studies_play, environment.default_metric) for environment in environments}
    if len(kinds) > 1:
        raise InputError("some conditions are games, so all must be games, which all end or all do not.")


def _check_scale(environments: Sequence[Environment], sweep: Sweep) -> None:
    """Refuse to scale by the random policy's return a score that is not of a kind with it."""
    if sweep.scale != "optimum":
        return
    for environment in environments:
        if "random" not in environment.declared.references:
            noun = environment.declared.noun
            raise InputError(f"scale is optimum, but {environment.name} is a {noun}, where no random policy is scored.")
    if sweep.metric not in GREEDY_RETURNS:
        raise InputError(
            f"scale is optimum, which is for a greedy policy's return, but metric is '{sweep.metric}'. Rank by "
            f"{' or '.join(GREEDY_RETURNS)}, or use scale: percentile."
        )
