"""A Tune searcher for a sweep that starts once more, with a longer horizon or with more room."""

import copy
from contextlib import suppress
from dataclasses import replace

from gpu_core import InputError
from sweeps.spec.plan import Plan


class SpareSearcher:
    """A copy of a plan's Tune searcher, from before it is told any score: those of a short horizon would mislead it."""

    def __init__(self, plan: Plan) -> None:
        self.unused = None
        # It is the user's object, which may refuse in any way at all. Most sweeps never need the copy.
        with suppress(Exception):
            self.unused = copy.deepcopy(plan.sweep.searcher)

    def put_in(self, plan: Plan) -> Plan:
        if plan.sweep.searcher is None:
            return plan
        if self.unused is None:
            raise InputError(
                "the sweep must start once more, but its searcher cannot be copied, and has been told scores already. "
                "The folder has any longer horizon now. Run the sweep again with a new searcher."
            )
        return replace(plan, sweep=replace(plan.sweep, searcher=copy.deepcopy(self.unused)))
