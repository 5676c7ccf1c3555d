"""Fitting a sweep to its environments: the defaults that they set, and what they refuse."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_core import InputError
from sweeps.environments import Environment
from sweeps.spec.document import Document
from sweeps.spec.sweep import Sweep


def suited_to(environments: Sequence[Environment], sweep: Sweep, document: Document) -> Sweep:
    """Return the sweep with its environments' defaults. What they refuse is noted in the document."""
    with document.at("env"):
        for environment in environments:
            environment.check_beside(environments)
    with document.at("parameters"):
        for environment in environments:
            sweep = replace(sweep, blocks=[environment.suited_block(block) for block in sweep.blocks])
            sweep = replace(sweep, declared=environment.suited_declarations(sweep.declared))
    if environments and "metric" not in document.values:
        # Environments that may share a sweep have the same default.
        return replace(sweep, metric=environments[0].default_metric)
    with document.at("metric"):
        for environment in environments:
            if problem := environment.why_not_ranked_by(sweep.metric):
                raise InputError(f"metric is '{sweep.metric}', but env {environment.name} {problem}.")
    return sweep
