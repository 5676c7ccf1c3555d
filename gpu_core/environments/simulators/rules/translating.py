"""From a rule's function to instructions, which take a simulator's outputs to the number of an action."""

from functools import partial, reduce
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder, Module
from gpu_core.compiler.frontend.objects.functions.draws import Draws
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.objects.methods import Declined, Methods
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import Array, Integer, Scalar, Unsupported, Value, as_number, is_float, is_number
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, UINT64, Buffer, Function, Site, Space
from gpu_core.environments.rules import Rule
from gpu_core.environments.simulators.given_policies import action_numbers
from gpu_core.environments.simulators.observation_writer import leaves_of
from gpu_core.environments.simulators.rules.arguments import ObservationReader, read_mask
from gpu_core.environments.simulators.rules.player import NotCompiled
from gpu_core.environments.simulators.rules.watching import Watched
from gpu_core.environments.simulators.simulator import Simulator

NO_ACTION = -1


class RuleCode(NamedTuple):
    """A function that reads the simulator's outputs, and the other outer buffers that it needs."""

    choose: Function
    positions: Buffer  # of the candidate's values, among each parameter's
    action: Buffer  # which it writes
    fault: Buffer  # the number, from 1, of the site at which a check failed
    sites: list[Site]


def function_within(policy: Any) -> FunctionType:
    """Return the function that a policy calls. Raise NotCompiled if it is any other kind of object."""
    if isinstance(policy, partial):
        return function_within(policy.func)
    if isinstance(policy, MethodType):
        return function_within(policy.__func__)
    if not isinstance(policy, FunctionType):
        raise NotCompiled(f"it is a {type(policy).__name__}, and not a function.")
    return policy


def translate_rule(simulator: Simulator, rule: Rule, watched: Watched) -> RuleCode:
    """Return the code of all the rule's candidates, or raise NotCompiled."""
    return RuleCompiler(simulator, rule, watched).compile()


class RuleCompiler:
    """Translates a rule as a simulator's own methods are, so that its numbers mean what they do in Python."""

    def __init__(self, simulator: Simulator, rule: Rule, watched: Watched) -> None:
        assert simulator.code
        self.simulator = simulator
        self.outputs = simulator.code.outputs
        self.rule = rule
        # A wrapper that does nothing to numbers and texts may name the function that it wraps.
        self.policy = getattr(rule.policy, "compiles_as", rule.policy)
        self.watched = watched
        self.positions = Buffer("positions", INT, Space.OUTER, size=max(1, len(rule.values)))
        self.action = Buffer("action", INT, Space.OUTER)

    def compile(self) -> RuleCode:
        fault = Buffer("rule_fault", INT, Space.OUTER)
        module = Module(fault=fault, real=FLOAT64)
        # It is told of no generator, so a rule that draws is declined: its actions could not be checked.
        draws = Draws(Buffer("random", UINT64, Space.OUTER))
        methods = Methods(SimpleNamespace(), module, draws, Room(has_wide_integers=True))
        function = function_within(self.policy)
        # A first call may take every list to be as it was built. A later one is declined if the rule changes any.
        bodies: Any = {"first": (function, lambda translator: False, []), "choose": (function, self._choose, [])}
        try:
            _, choose = methods.translate(bodies)
        except (Declined, RecursionError) as declined:
            raise NotCompiled(str(declined)) from None
        if methods.buffers() or draws.drawn:
            raise NotCompiled("it draws at random, or keeps something from one call to the next.")
        return RuleCode(choose, self.positions, self.action, fault, module.sites)

    def _choose(self, translator: ObjectTranslator) -> bool:
        builder = translator.builder
        simulator = self.simulator
        reader = ObservationReader(translator, simulator.observations, self.outputs.observation)
        observation = reader.read(self.watched.observations, simulator.observations.layout)
        keywords = self._parameters(translator)
        if self.watched.masks:
            keywords["mask"] = read_mask(translator, simulator.mask_form, self.outputs.legal, self.watched.masks)
        result = translator.current(translator.call(self.policy, observation, **keywords))
        translator.each_option(partial(self._write_action, translator), result, takes_none=True)

        action = arrays.load(builder, Array(self.action, ()))
        builder.insist(arithmetic.compare(builder, Comparison.NE, action, NO_ACTION), "it took an unknown action")
        if simulator.has_masks:
            is_legal = arrays.load(builder, Array(self.outputs.legal, (), column=action))
            builder.insist(is_legal, "it took an action that the mask rules out")
        return False

    def _parameters(self, translator: ObjectTranslator) -> dict[str, Value]:
        """Return each parameter's value, which is looked up at run time, so that one translation serves the grid."""
        parameters = {}
        for place, (name, values) in enumerate(self.rule.values.items()):
            if len(values) == 1:
                parameters[name] = values[0]
            else:
                position = arrays.load(translator.builder, Array(self.positions, (), column=place))
                parameters[name] = translator.item(values, Scalar(position.operand, 0, len(values) - 1))
        return parameters

    def _write_action(self, translator: ObjectTranslator, result: Value) -> None:
        arrays.write(translator.builder, Array(self.action, ()), self._number_of(translator, result))

    def _number_of(self, translator: ObjectTranslator, result: Value) -> Integer:
        """Return the number of the action that the rule has returned, as `GivenPolicy` finds it."""
        builder = translator.builder
        numbers = action_numbers(self.simulator)
        if isinstance(result, str | None):
            return numbers.get(result, NO_ACTION)
        if is_number(result) and not is_float(result):
            return _among_integers(builder, result, {key: numbers[key] for key in numbers if _is_whole(key)})
        parts = [_as_float32(builder, part) for part in leaves_of(translator, result, None)]
        found: Any = NO_ACTION
        for key, number in numbers.items():
            wanted = key if isinstance(key, tuple) else (key,)
            if len(wanted) == len(parts) and all(map(is_number, wanted)):
                equal = partial(arithmetic.compare, builder, Comparison.EQ)
                is_this = reduce(partial(arithmetic.both, builder), map(equal, parts, map(float, wanted)))
                found = arithmetic.select(builder, is_this, number, found)
        return found


def _is_whole(key: Any) -> bool:
    return isinstance(key, int) or (isinstance(key, float) and key.is_integer())


def _as_float32(builder: Builder, part: Value) -> Scalar:
    if isinstance(part, str):
        raise Unsupported("an action with a text among its parts cannot be looked up. Return its name.")
    return arithmetic.convert(builder, arithmetic.convert(builder, as_number(part), FLOAT32), FLOAT64)


def _among_integers(builder: Builder, result: Any, numbers: dict[Any, int]) -> Integer:
    """Return the number that goes with an integer. As a rule they count up together, and a subtraction finds it."""
    compare = partial(arithmetic.compare, builder)
    first = int(min(numbers, default=0))
    if numbers and numbers == {first + number: number for number in range(len(numbers))}:
        is_above = compare(Comparison.GE, result, first)
        is_known = arithmetic.both(builder, is_above, compare(Comparison.LT, result, first + len(numbers)))
        known = arithmetic.select(builder, is_known, result, first + NO_ACTION)
        return arithmetic.convert(builder, arithmetic.binary(builder, Operator.SUB, known, first), INT)
    found: Any = NO_ACTION
    for key, number in numbers.items():
        found = arithmetic.select(builder, compare(Comparison.EQ, result, int(key)), number, found)
    return found
