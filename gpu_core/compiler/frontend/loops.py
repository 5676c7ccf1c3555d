"""The variables of a loop that runs at run time.

What a variable is at the top of a loop depends on what the body leaves in it, which depends on what it was at the top.
So the body is translated on trial, with each variable as it was before the loop. One that the body leaves as something
else gets a holder for both, the trial is undone, and so on until everything fits. A sum that begins at 0 and gains
floats takes two trials. What the body never changes stays a constant, and costs nothing.
"""

from itertools import permutations

from gpu_core.compiler.frontend.joins import Holder, Joins, Name, Variables
from gpu_core.compiler.frontend.values import Cell, Value
from gpu_core.compiler.ir import Block, Buffer


class LoopVariables:
    """What one loop carries from round to round. Make it just before the loop's first trial."""

    header: Block  # to which each round goes back

    def __init__(self, joins: Joins, before: Variables) -> None:
        builder = joins.builder
        self.joins = joins
        self.builder = builder
        self.before = before
        # For each variable: its value before the loop, and then each value that did not fit.
        self.seen: dict[Name, list[Value]] = {name: [joins.value_of(name, before)] for name in before}
        self.holders: dict[Name, Holder] = {}
        self.left: Variables = {}  # by the latest trial of the body
        self.may_go_stale = set(builder.originals).union(*builder.originals.values())
        self.stale: set[Buffer] = set()  # those of them that were, as the latest trial began
        builder.name("loop")  # which moves the clock on, so that what the loop makes is born later
        self.began = builder.names

    def enter(self) -> Variables:
        """Begin a trial: go from the block in hand to the top of the loop, and return the variables there."""
        self.stale = self.builder.stale & self.may_go_stale
        self.holders = {
            name: self.joins.hold_variable(name, values, in_loop=True) for name, values in self.seen.items()
        }
        self._link_aliases()
        for name, holder in self.holders.items():
            holder.put(self.seen[name][0])
        self.header = self.builder.begin_loop()
        return {name: holder.take(copied=True) for name, holder in self.holders.items()}

    def _link_aliases(self) -> None:
        """Round a loop, an array passes from one variable to the next. So two that may share one may share them all."""
        groups = [group for holder in self.holders.values() for group in holder.aliases()]
        is_settled = False
        while not is_settled:
            is_settled = True
            for group, other in permutations(groups, 2):
                if not group.isdisjoint(other) and not other <= group:
                    group |= other
                    is_settled = False

    def widen(self, variables: Variables) -> bool:
        """Learn what a trial leaves for the next round, and return whether the loop must be tried again."""
        self.left = {name: self.joins.value_of(name, variables) for name in variables}
        misfits = [
            name for name, holder in self.holders.items() if name in self.left and not holder.fits(self.left[name])
        ]
        for name in self.left:
            # A cell is among the variables only once it has changed, so one from before the loop may have no holder.
            if isinstance(name, Cell) and name not in self.seen and name.born < self.began:
                self.seen[name] = [self.joins.value_of(name, self.before)]
                misfits.append(name)
        for name in misfits:
            self.seen[name].append(self.left[name])
        # A copy that goes stale late in one round is stale early in the next, where this trial has let it be read.
        has_more_stale = self.stale != self.builder.stale & self.may_go_stale
        return bool(misfits) or has_more_stale

    def go_round(self) -> None:
        """End the block in hand by going back to the top."""
        for name, holder in self.holders.items():
            holder.put(self.left[name])
        self.builder.jump(self.header)
