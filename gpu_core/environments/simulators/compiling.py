"""From a simulator's class to instructions: its first reset, its later resets, and its step."""

import ast
import inspect
import math
from functools import partial, reduce
from types import FunctionType
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.functions.draws import SEED, Draws, Stream
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.objects.memory.heap import options_of
from gpu_core.compiler.frontend.objects.methods import Bodies, Declined, Methods
from gpu_core.compiler.frontend.objects.refusals import gather
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.source import is_users
from gpu_core.compiler.frontend.values import (
    Array,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Unsupported,
    describe,
)
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, UINT64, Buffer, Space, Variable
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.environments.adapter import Adapter, layers_of, owns
from gpu_core.environments.rewards import described, not_one_number
from gpu_core.environments.simulators.actions import ActionValues
from gpu_core.environments.simulators.info_writer import publish_info
from gpu_core.environments.simulators.masks import NO_LEGAL_ACTION, not_flags
from gpu_core.environments.simulators.observation_writer import ObservationWriter, leaves_of
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import Outputs, SimulatorCode
from gpu_core.environments.simulators.stepping import LARGEST_REWARD, LATE_MASK, NO_OBSERVATION
from gpu_core.environments.simulators.wrapper_calls import WrapperCalls
from gpu_core.environments.time_steps import LAST, OTHER_DISCOUNT, is_time_step

ATTRIBUTE_HOOKS = ("__getattribute__", "__setattr__")


def outputs_for(simulator: Simulator, observed: np.dtype) -> Outputs:
    """Return new buffers for what a simulator tells an agent, with the observation's numbers of this type."""
    count = len(simulator.observations.dimensions)
    sizes = [count] if simulator.observations.is_wide else [1] * count
    return Outputs(
        observation=[Buffer("observation", observed, Space.OUTER, size=size) for size in sizes],
        reward=Buffer("reward", _real_type(simulator), Space.OUTER),
        terminated=Buffer("terminated", BOOL, Space.OUTER),
        truncated=Buffer("truncated", BOOL, Space.OUTER),
        legal=Buffer("legal", BOOL, Space.OUTER, size=simulator.actions),
        learned_reward=Buffer("learned_reward", FLOAT64, Space.OUTER) if simulator.normalises_rewards else None,
        info=Buffer("info", FLOAT64, Space.OUTER, size=len(simulator.info)) if simulator.info else None,
    )


def _real_type(simulator: Simulator) -> np.dtype:
    return FLOAT32 if simulator.precision == 32 else FLOAT64


def _require_plain_class(env: object) -> None:
    """Raise Declined unless the object keeps its attributes in a plain `__dict__`, and its methods in its class."""
    kind = type(env)
    for hook in ATTRIBUTE_HOOKS:
        if inspect.isfunction(getattr(kind, hook, None)):
            raise Declined(f"{kind.__name__} has {hook}, so its attributes cannot be followed.")
    has_slots = any(vars(ancestor).get("__slots__") for ancestor in kind.__mro__)
    if has_slots or not hasattr(env, "__dict__"):
        raise Declined(f"{kind.__name__} has __slots__, so its attributes cannot be followed.")
    for method in ("reset", "step"):
        if not inspect.isfunction(getattr(kind, method, None)) or method in vars(env):
            raise Declined(f"the reset and step of {kind.__name__} are not plain methods of its class.")


def own_method(env: object, name: str) -> FunctionType:
    """Return the user's `reset` or `step`, at which faults are reported. Where we added it, that is what it calls."""
    for candidate in (name, "act"):
        for ancestor in type(env).__mro__:
            method = vars(ancestor).get(candidate)
            if inspect.isfunction(method) and is_users(method):
                return method
    return getattr(type(env), name)


class Compiler:
    """Translates one object's `reset` and `step`, and takes their results apart as `Adapter` and `Stepper` do.

    Its methods run while translating, and not while training. The values that they pass around are the translator's,
    and each operation on one adds instructions.

    Attributes:
        env, layers: The object, wrappers and all; and its wrappers from the outermost in, and then what they wrap.
        streams: What stands in compiled code for each of the object's generators.
        has_widened: Whether the method being translated needed a wider type for a number of the observation. All
            the methods are then translated again.
    """

    def __init__(self, simulator: Simulator, env: Any, room: Room = Room()) -> None:  # noqa: B008
        _require_plain_class(env)
        self.simulator = simulator
        self.env = env
        self.room = room
        self.layers = layers_of(env)
        self.wrappers = WrapperCalls(self.layers)
        self.module = Module(fault=Buffer("fault", INT, Space.OUTER), real=_real_type(simulator))
        self.module.clients_calls = self.wrappers.translation_of
        self.draws = Draws(Buffer("random", UINT64, Space.OUTER))
        self.outputs = outputs_for(simulator, INT)
        self.streams: list[Stream] = self.draws.know(simulator.prototype.generators(env))
        self.methods = Methods(env, self.module, self.draws, room)
        self.has_widened = False

    def _bodies(self) -> Bodies:
        own_reset = own_method(self.layers[-1], "reset")
        own_step = own_method(self.layers[-1], "step")
        later_seed = None if self.simulator.seeds_once else SEED
        return {
            "start": (own_reset, partial(self._reset, SEED), []),
            "reset": (own_reset, partial(self._reset, later_seed), []),
            "step": (own_step, self._step, [Variable("action", INT)]),
        }

    def refusals(self) -> list[str]:
        """List every line that keeps the class from being compiled. The compiler is of no more use afterwards."""
        return [str(refusal) for refusal in gather(self.methods, self._bodies())]

    def compile(self, draws_in_python: bool = False) -> SimulatorCode:
        """Return the code, or raise Declined. With `draws_in_python`, it asks Python for each draw, for the check."""
        self.draws.requests = [] if draws_in_python else None
        start, reset, step = self.methods.translate(self._bodies())
        assert self.module.fault
        return SimulatorCode(
            start=start,
            reset=reset,
            step=step,
            outputs=self.outputs,
            state=self.methods.buffers(),
            random=self.draws.state,
            fault=self.module.fault,
            sites=self.module.sites,
            has_loops=self.module.has_users_loops,
            digest=self.module.reads.digest([start, reset, step]),
            room=self.room,
            more_room=dict(self.methods.more_room),
            statistics=self.wrappers.statistics.kept if self.wrappers.statistics else None,
        )

    def statistics_state(self) -> set[Buffer]:
        """Return the buffers of the state in which the compiled code keeps the moments of normalised observations."""
        moments = self.wrappers.statistics.moments if self.wrappers.statistics else []
        buffers: set[Buffer] = set()
        for key, slot in self.methods.slots.items():
            owner = self.methods.owners.attribute_at(key).owner
            if any(owner is kept for kept in moments):
                buffers.update(slot.buffers())
        return buffers

    def _call(self, translator: ObjectTranslator, name: str, *arguments: Any, **keywords: Any) -> Any:
        """Translate a call of one of the object's methods, and return its result."""
        method = translator.attribute(translator.itself, name)
        return translator.current(translator.call(method, *arguments, **keywords))

    def _begin(self, translator: ObjectTranslator) -> None:
        self.has_widened = False
        if self.wrappers.statistics:
            self.wrappers.statistics.take_if_frozen(translator)

    def _end(self, translator: ObjectTranslator) -> bool:
        """End a reset or a step, and return whether it must be translated again."""
        if self.wrappers.statistics:
            self.wrappers.statistics.leave_unless_frozen(translator)
        return self.has_widened

    def _reset(self, seed: Any, translator: ObjectTranslator) -> bool:
        """Translate a reset, and return whether it must be translated again."""
        self._begin(translator)
        self.draws.drawn_in_reset = set()
        self.wrappers.on_raw_reward = None
        if Adapter(self.env).takes_seed:
            result = self._call(translator, "reset", seed=seed)
        else:
            if seed and callable(getattr(self.env, "seed", None)):  # old gym's way
                self._call(translator, "seed", SEED)
            result = self._call(translator, "reset")
        translator.each_option(partial(self._publish_reset, translator), result)
        return self._end(translator)

    def _publish_reset(self, translator: ObjectTranslator, result: Any) -> None:
        observation = result
        info = None
        if is_time_step(type(result)):
            observation = translator.attribute(result, "observation")
        elif type(result) is tuple and len(result) == 2 and _is_info(result[1]):
            observation, info = result
        self._publish_observation(translator, info, False, observation)

    def _step(self, translator: ObjectTranslator, action: Scalar) -> bool:
        """Translate a step, and return whether it must be translated again."""
        self._begin(translator)
        self.draws.drawn_in_reset = None
        builder = translator.builder
        if self.outputs.learned_reward:
            arrays.write(builder, Array(self.outputs.reward, ()), 0.0)
            self.wrappers.on_raw_reward = partial(self._add_raw_reward, translator)
        given = _action_value(translator, self.simulator.action_values, action)
        result = self._call(translator, "step", given)
        if isinstance(result, Opaque):
            raise result.refusal()
        if any(is_time_step(type(option)) for option in options_of(result)):
            result = translator.each_option(partial(_time_step_as_tuple, translator), result)
        observation, reward, done, *rest = translator.unpack(result)
        info = rest[-1] if rest else None
        # Each part is attempted apart, so that where all refusals are wanted, one does not hide the next.
        endings: Any = translator.attempt(partial(_endings, translator, done, rest))
        terminated, truncated = (False, False) if isinstance(endings, Opaque) else endings
        translator.attempt(partial(self._publish_reward, translator, reward))
        for place, measured in enumerate(self.simulator.info):
            assert self.outputs.info
            output = Array(self.outputs.info, (), column=place)
            translator.attempt(partial(publish_info, translator, info, measured, output))
        arrays.write(builder, Array(self.outputs.terminated, ()), terminated)
        arrays.write(builder, Array(self.outputs.truncated, ()), truncated)
        is_over = arithmetic.select(builder, terminated, True, truncated)
        publish = partial(self._publish_observation, translator, info, is_over, terminated=terminated)
        if any(option is None for option in options_of(observation)):
            translator.each_option(publish, observation, takes_none=True)
        else:
            publish(observation)
        return self._end(translator)

    def _publish_reward(self, translator: ObjectTranslator, reward: Any) -> None:
        output = Array(self.outputs.learned_reward or self.outputs.reward, ())
        arrays.write(translator.builder, output, _checked_reward(translator, reward))

    def _add_raw_reward(self, translator: ObjectTranslator, reward: Any) -> None:
        """Add a reward that is on its way to be normalised. A wrapper may take several steps for one."""
        builder = translator.builder
        total = Array(self.outputs.reward, ())
        number = translator.each_option(partial(_as_reward, translator), reward, takes_none=True)
        arrays.write(builder, total, arithmetic.binary(builder, Operator.ADD, arrays.read(builder, total), number))

    def _publish_observation(
        self, translator: ObjectTranslator, info: Any, is_over: Any, observation: Any, terminated: Any = False
    ) -> None:
        """Write the observation's numbers, and the legal actions, to the outputs."""
        writer = ObservationWriter(translator, self.simulator.observations, self.outputs.observation)
        if observation is None:
            translator.builder.check(terminated, NO_OBSERVATION)
            writer.write_zeros()
        else:
            translator.attempt(partial(writer.write, observation))
        if writer.has_widened:
            self.has_widened = True
        if self.simulator.has_masks:
            observed = self._observed_flags(translator, observation)
            mask = _entry(translator, info, "action_mask")
            translator.each_option(partial(self._publish_mask, translator, is_over, observed), mask, takes_none=True)
        elif self.simulator.heeds_masks:
            has_none = translator.compare(ast.Is(), _entry(translator, info, "action_mask"), None)
            translator.builder.check(translator.condition(has_none), LATE_MASK)

    def _mask_values(self, translator: ObjectTranslator, mask: Any) -> list[Any]:
        values = leaves_of(translator, mask, None)
        if len(values) != self.simulator.mask_form.size:
            raise Unsupported(f"the action mask has {len(values)} values, and must have {self.simulator.mask_form}.")
        return values

    def _observed_flags(self, translator: ObjectTranslator, observation: Any) -> list[Any]:
        """Return the flags of the mask in the observation. Where it has none, they are all set."""
        form = self.simulator.mask_form
        if form.key is None or observation is None:
            return [True] * form.size
        flags = []
        for value in self._mask_values(translator, translator.item(observation, form.key)):
            flag = translator.condition(value)
            is_flag = translator.condition(translator.compare(ast.Eq(), value, flag))
            translator.builder.check(is_flag, not_flags(form.key))
            flags.append(flag)
        return flags

    def _publish_mask(self, translator: ObjectTranslator, is_over: Any, observed: list[Any], mask: Any) -> None:
        """Write the actions that both `mask` and the observed flags allow, as `MaskForm.legal_actions` finds them."""
        builder = translator.builder
        both = partial(arithmetic.both, builder)
        masking = next((layer for layer in self.layers if owns(layer, "action_masks")), None)
        if mask is None and masking is not None:
            method = translator.attribute(translator.as_it_changes(masking), "action_masks")
            mask = translator.current(translator.call(method))
        flags = observed
        if mask is not None:
            given = [translator.condition(value) for value in self._mask_values(translator, mask)]
            flags = list(map(both, observed, given))
        allowed = []
        for positions in self.simulator.mask_form.positions:
            allowed.append(reduce(both, [flags[position] for position in positions]))

        has_none = arithmetic.negation(builder, translator.condition(translator.call(any, tuple(allowed))))
        is_stuck = arithmetic.both(builder, has_none, arithmetic.negation(builder, is_over))
        builder.check(arithmetic.negation(builder, is_stuck), NO_LEGAL_ACTION)
        # At the end of an episode, a mask that allows nothing is taken to allow everything.
        legal = Items(arithmetic.select(builder, has_none, True, flag) for flag in allowed)
        arrays.fill(builder, arrays.over(self.outputs.legal, (len(allowed),)), arrays.as_array(builder, legal))


def _are_consecutive(values: ActionValues) -> bool:
    if any(type(value) is not int for value in values):
        return False
    return values == tuple(range(values[0], values[0] + len(values)))


def _action_value(translator: ObjectTranslator, values: ActionValues, action: Scalar) -> Any:
    """Return what `step` is given for the action of this number."""
    builder = translator.builder
    action = Scalar(action.operand, 0, len(values) - 1)
    if _are_consecutive(values):
        return arithmetic.binary(builder, Operator.ADD, action, values[0])
    if isinstance(values[0], np.ndarray):
        return arrays.copy(builder, translator.item(np.stack(values), action))
    return translator.item(values, action)


def _time_step_as_tuple(translator: ObjectTranslator, time_step: Any) -> tuple[Any, ...]:
    """Return Gymnasium's five values for one of dm_env's results, with the endings of `time_steps.endings_of`."""
    builder = translator.builder

    def has(field: str, number: int) -> Any:
        return translator.condition(translator.compare(ast.Eq(), translator.attribute(time_step, field), number))

    is_last = has("step_type", LAST)
    terminated = arithmetic.both(builder, is_last, has("discount", 0))
    builder.check(arithmetic.select(builder, terminated, True, has("discount", 1)), OTHER_DISCOUNT)
    truncated = arithmetic.both(builder, is_last, arithmetic.negation(builder, terminated))
    observation = translator.attribute(time_step, "observation")
    return observation, translator.attribute(time_step, "reward"), terminated, truncated, None


def _endings(translator: ObjectTranslator, done: Any, rest: list[Any]) -> tuple[Any, Any]:
    """Return terminated and truncated, from the third value that `step` returns and from those after it."""
    builder = translator.builder
    done = translator.condition(done)
    if not rest:
        return done, False
    if len(rest) == 2:
        return done, translator.condition(rest[0])
    # Old gym has one flag for both, and tells them apart in `info`.
    is_cut = translator.condition(_entry(translator, rest[-1], "TimeLimit.truncated"))
    truncated = arithmetic.both(builder, done, is_cut)
    terminated = arithmetic.both(builder, done, arithmetic.negation(builder, truncated))
    return terminated, truncated


def _is_info(value: Any) -> bool:
    if isinstance(value, OneOf):
        return all(_is_info(option) for option in value.options)
    return isinstance(value, dict | Opaque | None)


def _entry(translator: ObjectTranslator, info: Any, key: str) -> Any:
    """Return `info[key]`, or None where it is not known to have the key.

    If the real class does give such an entry, the check sees the difference, and the class is declined.
    """

    def look_up(option: Any) -> Any:
        if isinstance(option, dict) and key in option:
            return containers.call(translator, option, "get", key)
        return None

    return translator.each_option(look_up, info, takes_none=True)


def _checked_reward(translator: ObjectTranslator, reward: Any) -> Scalar:
    """Return the reward as a float, which compiled code checks as a `Stepper` does."""
    builder = translator.builder
    number = translator.each_option(partial(_as_reward, translator), reward, takes_none=True)
    is_usable = arithmetic.compare(builder, Comparison.LE, arithmetic.apply(builder, Op.ABS, number), LARGEST_REWARD)
    builder.check(is_usable, f"a reward was NaN, or over {LARGEST_REWARD:g} in size")
    return cast(Scalar, number)


def _wrong_reward(reward: Any) -> str | None:
    """Say what a reward is that Python is sure to refuse. Any other that is no number declines the class."""
    if reward is None or isinstance(reward, str):
        return described(reward)
    if isinstance(reward, tuple | list | dict):
        return describe(reward)
    if arrays.is_array(reward) and all(isinstance(length, int) for length in reward.shape):
        size = math.prod(cast(tuple[int, ...], reward.shape))
        return None if size == 1 else f"an array of {size} numbers"
    return None


def _as_reward(translator: ObjectTranslator, reward: Any) -> Scalar:
    if what := _wrong_reward(reward):
        translator.builder.insist(False, not_one_number(what))
        reward = 0.0
    number = translator.call(translator.attribute(reward, "item")) if arrays.is_array(reward) else reward
    return arithmetic.convert(translator.builder, number, translator.builder.module.real)
