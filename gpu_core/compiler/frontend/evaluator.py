"""Where a translation stands, how to go back to where it stood, and what the translation of a call may ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

from gpu_core.compiler.frontend.builder import Builder, Module
from gpu_core.compiler.frontend.joins import Joins, Path, Variables
from gpu_core.compiler.frontend.values import Iteration, Truth, Value, usable
from gpu_core.compiler.ir import INT, Block, constant

MOST_ITERATIONS = 2**20  # of all the user's loops together, in one call
RESULT = "<result>"  # the variable in which a path carries the value of a call or of a choice


class Exits(NamedTuple):
    """The paths that leave the body of a loop."""

    breaks: list[Path]
    continues: list[Path]


@dataclass
class Frame:
    """A call that is being inlined."""

    function: FunctionType
    variables: Variables
    returns: list[Path] = field(default_factory=list)
    loops: list[Exits] = field(default_factory=list)
    outside: list[Variables] = field(default_factory=list)  # for each comprehension under way, the variables around it

    def names_at(self, depth: int) -> Variables:
        """Return the named variables as code sees them that is within so many of the comprehensions under way."""
        variables = self.outside[depth] if depth < len(self.outside) else self.variables
        return {name: value for name, value in variables.items() if isinstance(name, str)}


class Checkpoint(NamedTuple):
    """Where a translation stood before a trial."""

    block: Block
    variables: Variables
    loop: object
    places: int  # how many calls were under way
    lengths: list[tuple[list[Any], int]]  # of each list that a trial may add to


class Evaluator(ABC):
    """The base of the translator. `Operations`, `Expressions` and `Translator` each add a layer."""

    def __init__(self, module: Module) -> None:
        self.builder = Builder(module, self.call)
        self.joins = Joins(self.builder)
        self.frames: list[Frame] = []
        self.is_live = True  # whether any path reaches the statement in hand
        self.loop: object = None  # stands for the innermost run-time loop that is being translated
        self.iterations_left = self.builder.variable(INT)
        self.restart_loop_count()

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def restart_loop_count(self) -> None:
        self.builder.assign(self.iterations_left, constant(MOST_ITERATIONS, INT))

    def growing_lists(self) -> list[list[Any]]:
        """Return the lists that a trial may add to."""
        builder = self.builder
        frame = self.frame
        lists: list[list[Any]] = [builder.blocks, builder.block.instructions, builder.places, self.frames]
        lists += [frame.returns, frame.loops, frame.outside]
        if frame.loops:
            lists += frame.loops[-1]
        return lists

    def checkpoint(self, keeps_variables: bool = False) -> Checkpoint:
        """Note where the translation stands, before a trial that may have to be undone.

        Args:
            keeps_variables: The trial may assign to the variables in hand, so a copy of them is kept.
        """
        builder = self.builder
        variables = dict(self.frame.variables) if keeps_variables else self.frame.variables
        lengths = [(growing, len(growing)) for growing in self.growing_lists()]
        return Checkpoint(builder.block, variables, self.loop, len(builder.places), lengths)

    def roll_back(self, checkpoint: Checkpoint) -> None:
        """Undo a trial, even one that was refused in the midst of a call.

        Its instructions go, and what it has learned stays: the sites, the reads, and which copies are stale. The count
        of names goes on too, since it is the clock by which a later trial tells old arrays and lists from new ones.
        """
        builder = self.builder
        block = checkpoint.block
        for growing, length in checkpoint.lengths:
            del growing[length:]
        block.condition = None
        block.targets = ()
        builder.block = block
        self.frame.variables = checkpoint.variables
        self.is_live = True
        self.loop = checkpoint.loop

    def path_with(self, result: Value) -> Path:
        """Return the path in hand, carrying a result to where it will meet others."""
        return Path(self.builder.block, self.frame.variables | {RESULT: result})

    def meet_with_result(self, paths: list[Path]) -> Value:
        """Go on from where these paths meet, and return the result that they carry."""
        self.frame.variables = self.joins.join(paths)
        return usable("this", self.frame.variables.pop(RESULT))

    @abstractmethod
    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        """Translate a call of anything."""

    @abstractmethod
    def all_match(self, pairs: Iterable[tuple[Value, Value]]) -> Truth:
        """Translate whether the two of each pair are equal, as the items of collections are compared."""

    @abstractmethod
    def inline(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        """Translate a call of a Python function, from its source."""

    @abstractmethod
    def fold(self, function: Callable[..., Value], /, *arguments: Value, **keywords: Value) -> Value:
        """Have Python work out a call on constants. An array or a list that it makes is the code's own to change."""

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value:
        """Translate owner.name."""

    @abstractmethod
    def condition(self, value: Value) -> Truth:
        """Translate bool(value)."""

    @abstractmethod
    def either(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        """Pick one of two values that have both been worked out."""

    @abstractmethod
    def iteration(self, value: Value) -> Iteration:
        """Return how a `for` goes through the value."""

    @abstractmethod
    def unpack(self, value: Value) -> list[Value]:
        """Translate each item of a value whose length is constant."""
