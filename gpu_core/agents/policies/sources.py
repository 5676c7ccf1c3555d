"""Deciding what a user's learner is scored by, from what its compiled methods read and write."""

from enum import Enum, auto
from typing import Any, NamedTuple

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.assembly import allocate_agent
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.policies.writers import PolicyWriter, make_writer
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Field, Instance
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, Buffer, Function, Op, Space, Variable
from gpu_core.compiler.ir.passes import dependence
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import declarations_of

ROW = Variable("row", INT)  # of the state in which the learner acts, or is asked
NUMBER = Variable("number", INT)
DEFINE_VALUES = "Define policy_values(self, state), which returns a number for each action: the highest is scored"


class Source(Enum):
    Q = auto()
    POLICY_VALUES = auto()
    ACT = auto()


class Reach(Enum):
    """The states in which one step of learning can change a policy."""

    NONE = auto()
    OWN_STATE = auto()
    ANY_STATE = auto()


class ScoredPolicy(NamedTuple):
    source: Source = Source.Q
    reach: Reach = Reach.ANY_STATE
    refusal: str = ""  # why the learner cannot be scored, where it cannot

    @property
    def has_table(self) -> bool:
        return self.source is not Source.Q


# These two are in the compiler's subset. They are translated to be read, and are never run.
def _take_step(writer: PolicyWriter, row: int, number: int, next_row: int, reward: Any, has_ended: Any) -> None:
    agent = writer.agent
    state = writer.state_at(row, number)
    next_state = writer.state_at(next_row, next_row)
    agent.learn(state, agent.choose(state), reward, next_state, has_ended, has_ended)
    agent.end_episode()


def _answer(writer: PolicyWriter, row: int, number: int, answers: Any) -> None:
    answers[:] = writer.ask(writer.state_at(row, number))


def names_of_buffers(owner: Instance) -> dict[Buffer, str]:
    """Name what a learner declares. The tables of a component, such as `Traces`, go by the component's name."""
    names = {}
    for name in declarations_of(owner.kind):
        held = owner.attributes[name]
        if isinstance(held, Array | Field):
            names[held.buffer] = name
        elif isinstance(held, Instance):
            names |= dict.fromkeys(names_of_buffers(held), name)
    return names


def lasting(buffers: set[Buffer]) -> set[Buffer]:
    """Keep those that belong to the agent from one step to the next."""
    return {buffer for buffer in buffers if buffer.space in (Space.ROWS, Space.WORDS, Space.REGISTERS)}


class LearnerStudy:
    """Translates a learner's methods on their own. The agent that it is given serves nothing else."""

    def __init__(self, allocator: Allocator, agent: Instance) -> None:
        self.allocator = allocator
        self.agent = agent
        self.learner = agent.attributes["learner"]
        self.q = self.learner.attributes["q"].buffer
        self.names = names_of_buffers(self.learner)
        self.answers = Buffer("answers", FLOAT64, Space.LOCAL, size=allocator.shape.actions)
        outcome = Variable("next_row", INT), Variable("reward", FLOAT32), Variable("has_ended", BOOL)
        self.step = translate(allocator.module, _take_step, make_writer(allocator, agent, False), ROW, NUMBER, *outcome)
        self.learned = lasting(dependence.stored_buffers(self.step))

    def scored_policy(self, is_in_game: bool) -> ScoredPolicy:
        if self.learner.kind.policy_values is not Learner.policy_values:
            return self._by_policy_values()
        has_own_act = self.agent.attributes["has_own_act"]
        if self.q in self.learned:
            # Its rivals have learned to meet what it plays. Where that is a fixed rule, its Q has no part in the game.
            is_fixed_rival = is_in_game and has_own_act and not self._by_act().refusal
            return ScoredPolicy(Source.ACT, Reach.NONE) if is_fixed_rival else ScoredPolicy()
        tables = {buffer for buffer in self.learned & self.names.keys() if buffer.space != Space.REGISTERS}
        if tables:
            problem = f"writes {self._listed(tables)} but never q, so a policy greedy in q would have learned nothing"
            return ScoredPolicy(refusal=f"{problem}. {DEFINE_VALUES}")
        # With no act of its own, a learner that never writes q still acts on it.
        return self._by_act() if has_own_act else ScoredPolicy()

    def _by_policy_values(self) -> ScoredPolicy:
        answer = self._translate_answer(is_fixed_rule=False)
        written = lasting(dependence.stored_buffers(answer))
        if self._draws(answer):
            refusal = "draws at random in policy_values, so no one policy can be scored and saved. Draw only in act"
        elif written:
            refusal = f"writes {self._listed(written)} in policy_values, so scoring would change how it learns"
        elif not self._fits_tiles(answer):
            refusal = (
                "has a policy_values that is not a weighted sum of its tables at that state. With several tilings, "
                "its policy could not be saved as a weight for each tile. Return such a sum, or leave tilings out"
            )
        elif not self._fits_masks(answer):
            refusal = (
                "has a policy_values in which an action's value depends on other actions' q, and so on this "
                "simulator's mask. The saved policy has one value for each state and action. Work out each from that "
                "action's own q"
            )
        else:
            return ScoredPolicy(Source.POLICY_VALUES, self._reach(answer))
        return ScoredPolicy(refusal=refusal)

    def _by_act(self) -> ScoredPolicy:
        answer = self._translate_answer(is_fixed_rule=True)
        memory = self.learned & (dependence.loaded_buffers(answer) | dependence.stored_buffers(answer))
        if self._draws(answer):
            problem = f"it draws at random, so no one action can be scored and saved for a state. {DEFINE_VALUES}"
        elif memory:
            problem = (
                f"it uses {self._listed(memory)}, which changes as it plays: that is memory which the state lacks, "
                "and a scored policy sees only the state. Put it in the state, or define policy_values(self, state)"
            )
        elif not self._fits_tiles(answer):
            problem = "with several tilings that cannot be saved as a weight for each tile. Leave tilings out"
        elif not self._fits_masks(answer):
            problem = (
                "it reads q, and so this simulator's mask, while the saved policy has one value for each state and "
                "action. Define policy_values(self, state) to rank the actions: the highest legal one is scored"
            )
        else:
            return ScoredPolicy(Source.ACT, Reach.NONE)
        return ScoredPolicy(refusal=f"never writes q, so it is a fixed rule that is scored by its act. But {problem}")

    def _translate_answer(self, is_fixed_rule: bool) -> Function:
        writer = make_writer(self.allocator, self.agent, is_fixed_rule)
        return translate(self.allocator.module, _answer, writer, ROW, NUMBER, over(self.answers, [self.answers.size]))

    def _listed(self, buffers: set[Buffer]) -> str:
        given = {held.buffer: name for name, held in self.learner.attributes.items() if isinstance(held, Array | Field)}
        names = given | self.names
        return " and ".join(sorted({f"self.{names[buffer]}" for buffer in buffers if buffer in names})) or "a count"

    def _draws(self, answer: Function) -> bool:
        return self.allocator.chunk.attributes["random"].buffer in dependence.loaded_buffers(answer)

    def _fits_tiles(self, answer: Function) -> bool:
        shape = self.allocator.shape
        fault = self.allocator.module.fault
        assert fault
        return shape.tilings == 1 or dependence.is_linear_in_row(answer, self.answers, ROW, shape.rows, fault)

    def _fits_masks(self, answer: Function) -> bool:
        """A mask shows only in q, where an illegal action reads -inf."""
        fault = self.allocator.module.fault
        assert fault
        return not self.allocator.shape.has_masks or dependence.keeps_columns_apart(answer, self.answers, self.q, fault)

    def _reach(self, answer: Function) -> Reach:
        changing = self.learned & dependence.loaded_buffers(answer)
        if not changing:
            return Reach.NONE
        rows = self.allocator.shape.rows
        reads_own_row = dependence.keeps_to_row(answer, Op.LOAD, changing, ROW, rows)
        writes_own_row = dependence.keeps_to_row(self.step, Op.STORE, changing, ROW, rows)
        return Reach.OWN_STATE if reads_own_row and writes_own_row else Reach.ANY_STATE


def scored_policy_of(algorithm: Algorithm, options: LearnerOptions, is_in_game: bool = False) -> ScoredPolicy:
    """Find what a learner is scored by. Every built-in one is greedy in its Q."""
    if algorithm.digest is None:
        return ScoredPolicy()
    return LearnerStudy(*allocate_agent(algorithm, options)).scored_policy(is_in_game)
