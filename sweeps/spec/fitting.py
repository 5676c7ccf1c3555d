"""Fitting a sweep to its environments: the defaults that they set, and what they refuse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpu_core import InputError
from gpu_core.engine import METRICS
from gpu_core.metrics import INFO_PREFIX, LOG_PREFIX, Metric, is_users_own
from gpu_core.validation import unknown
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
    elif not is_users_own(sweep.metric):  # which `check_metrics` sees to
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


def check_metrics(
    environments: Sequence[Environment], logged: Sequence[Metric], sweep: Sweep, document: Document
) -> None:
    """Note in the document each metric that ranks or constrains, and that would not be measured or be fair."""
    with document.at("constraints"):
        if sweep.constraints and "violation" in sweep.declared:
            raise InputError(
                "a learner declares violation, which is the column of how constraints are kept. Rename it."
            )
    asked = [("metric", sweep.metric), *(("constraints", name) for name in sweep.constraints)]
    for key, name in asked:
        with document.at(key):
            for environment in environments:
                measured = {metric.name: metric for metric in (*environment.declared_metrics, *logged)}
                _check_metric(key, name, measured, environment)
                if sweep.choices.names and measured[name].is_of_training:
                    raise InputError(
                        f"{key} has {name}, which is measured in training, where {sweep.choices.names[0]} lets each "
                        "setting choose its own problem. Use a metric of the scored policy, such as greedy_return."
                    )


def _check_metric(key: str, name: str, measured: Mapping[str, Metric], environment: Environment) -> None:
    if name in measured:
        if problem := name in METRICS and environment.why_not_ranked_by(name):
            raise InputError(f"{key} has {name}, but env {environment.name} {problem}.")
        return
    advice = ""
    if name.startswith(INFO_PREFIX):
        advice = f" To measure it, give a summary such as info: {{{name.removeprefix(INFO_PREFIX)}: sum}}."
    elif name.startswith(LOG_PREFIX):
        advice = f" No learner of this sweep calls self.log({name.removeprefix(LOG_PREFIX)!r}, ...)."
    raise InputError(f"{key}, in env {environment.name}: {unknown('metric', name, measured)}{advice}")
