"""From a simulator's class to instructions: its first reset, its later resets, and its step."""

import ast
import inspect
import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.objects import containers, python_types
from gpu_core.compiler.frontend.objects.draws import SEED, Draws, Stream
from gpu_core.compiler.frontend.objects.methods import Declined, Methods
from gpu_core.compiler.frontend.objects.statements import ObjectTranslator
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Truth,
    Unsupported,
    describe,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, UINT64, Buffer, Function, Site, Variable
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.environments.adapter import Adapter, owns
from gpu_core.environments.rewards import described, not_one_number
from gpu_core.environments.simulators.masks import NO_LEGAL_ACTION, not_flags
from gpu_core.environments.simulators.observations import Dimension, Layout
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import LARGEST_REWARD, LATE_MASK


@dataclass
class Outputs:
    """The outer buffers in which a reset or a step leaves what the agent is told."""

    observation: list[Buffer]  # one for each dimension, in the type that the class gives it
    reward: Buffer
    terminated: Buffer
    truncated: Buffer
    legal: Buffer  # written only where there are masks
    learned_reward: Buffer | None = None  # where a wrapper normalises `reward`, which is then only reported

    @classmethod
    def for_simulator(cls, simulator: Simulator, observed: np.dtype) -> "Outputs":
        return cls(
            [Buffer("observation", observed, "outer") for _ in simulator.observations.dimensions],
            Buffer("reward", FLOAT32 if simulator.precision == 32 else FLOAT64, "outer"),
            Buffer("terminated", BOOL, "outer"),
            Buffer("truncated", BOOL, "outer"),
            Buffer("legal", BOOL, "outer", size=simulator.actions),
            Buffer("learned_reward", FLOAT64, "outer") if simulator.normalises_rewards else None,
        )

    def buffers(self) -> list[Buffer]:
        learned = [self.learned_reward] if self.learned_reward else []
        return [*self.observation, self.reward, self.terminated, self.truncated, self.legal, *learned]


@dataclass(eq=False)
class SimulatorCode:
    start: Function  # the first reset, of the object as it was built
    reset: Function
    step: Function  # takes the action's number
    outputs: Outputs
    state: list[Buffer]  # the other outer buffers: what it keeps between calls,
    random: Buffer  # the agent's stream,
    fault: Buffer  # and the site of a check that failed
    sites: list[Site]
    has_loops: bool = False
    digest: str = ""  # of all that was read of the class and its data

    @property
    def functions(self) -> tuple[Function, Function, Function]:
        return self.start, self.reset, self.step


class Compiler:
    """It reads `reset` and `step` as `Adapter` and `Stepper` do."""

    def __init__(self, simulator: Simulator, env: Any) -> None:
        kind, self.simulator, self.env = type(env), simulator, env
        own = [
            name
            for name in ("__getattr__", "__getattribute__", "__setattr__")
            if inspect.isfunction(getattr(kind, name, None))
        ]
        if own or not hasattr(env, "__dict__") or any(vars(each).get("__slots__") for each in kind.__mro__):
            raise Declined(
                f"{kind.__name__} has {own[0] if own else '__slots__'}, so its attributes cannot be followed."
            )
        if not all(
            inspect.isfunction(getattr(kind, name, None)) and name not in vars(env) for name in ("reset", "step")
        ):
            raise Declined(f"the reset and step of {kind.__name__} are not plain methods of its class.")
        self.module = Module(
            fault=Buffer("fault", INT, "outer"), real=FLOAT32 if simulator.precision == 32 else FLOAT64
        )
        self.draws, self.outputs = Draws(Buffer("random", UINT64, "outer")), Outputs.for_simulator(simulator, INT)
        self.streams: list[Stream] = self.draws.know(simulator.prototype.generators(env))
        self.methods, self.has_widened = Methods(env, self.module, self.draws), False

    def compile(self, draws_in_python: bool = False) -> SimulatorCode:
        self.draws.requests, kind = [] if draws_in_python else None, type(self.env)
        seeds = {"start": SEED, "reset": None if self.simulator.seeds_once else SEED}
        bodies: dict[str, Any] = {name: (kind.reset, partial(self._reset, seed), []) for name, seed in seeds.items()}
        start, reset, step = self.methods.translate(
            bodies | {"step": (kind.step, self._step, [Variable("action", INT)])}
        )
        assert self.module.fault
        outer = self.outputs, self.methods.buffers(), self.draws.state, self.module.fault
        module = self.module
        digest = module.reads.digest([start, reset, step])
        return SimulatorCode(start, reset, step, *outer, module.sites, module.has_users_loops, digest)

    def _call(self, translator: ObjectTranslator, name: str, *arguments: Any, **keywords: Any) -> Any:
        return translator.current(
            translator.call(translator.attribute(translator.itself, name), *arguments, **keywords)
        )

    def _reset(self, seed: Any, translator: ObjectTranslator) -> bool:
        self.has_widened, takes_seed = False, Adapter(self.env).takes_seed
        self.draws.drawn_in_reset = set()
        if seed and not takes_seed and callable(getattr(self.env, "seed", None)):
            self._call(translator, "seed", SEED)

        def publish(result: Any) -> None:
            has_info = type(result) is tuple and len(result) == 2 and _is_info(result[1])
            observation, info = result if has_info else (result, None)
            self._observe(translator, observation, info, False)

        translator.each_option(publish, self._call(translator, "reset", **({"seed": seed} if takes_seed else {})))
        return self.has_widened

    def _step(self, translator: ObjectTranslator, action: Scalar) -> bool:
        self.has_widened, builder, values = False, translator.builder, self.simulator.action_values
        action, self.draws.drawn_in_reset = Scalar(action.operand, 0, len(values) - 1), None
        given: Any
        if all(type(each) is int for each in values) and values == tuple(range(values[0], values[0] + len(values))):
            given = arithmetic.binary(builder, Operator.ADD, action, values[0])
        elif isinstance(values[0], np.ndarray):
            given = arrays.copy(builder, translator.item(np.stack(values), action))
        else:
            given = translator.item(values, action)
        observation, reward, done, *rest = translator.unpack(self._call(translator, "step", given))
        truncated: Truth
        terminated, truncated, info = translator.condition(done), False, rest[-1] if rest else None
        if len(rest) == 2:
            truncated = translator.condition(rest[0])
        elif rest:
            truncated = arithmetic.both(
                builder, terminated, translator.condition(_entry(translator, info, "TimeLimit.truncated"))
            )
            terminated = arithmetic.both(builder, terminated, arithmetic.negation(builder, truncated))
        reward = translator.each_option(partial(_as_reward, translator), reward, takes_none=True)
        is_usable = arithmetic.compare(
            builder, Comparison.LE, arithmetic.apply(builder, Op.ABS, reward), LARGEST_REWARD
        )
        builder.check(is_usable, f"a reward was NaN, or over {LARGEST_REWARD:g} in size")
        for buffer, value in (
            (self.outputs.reward, reward),
            (self.outputs.terminated, terminated),
            (self.outputs.truncated, truncated),
        ):
            arrays.write(builder, Array(buffer, ()), value)
        self._observe(translator, observation, info, arithmetic.select(builder, terminated, True, truncated))
        return self.has_widened

    def _observe(self, translator: ObjectTranslator, observation: Any, info: Any, is_over: Any) -> None:
        builder, observations = translator.builder, self.simulator.observations
        flat = _leaves(translator, observation, observations.layout)
        if len(flat) != len(observations.dimensions):
            raise Unsupported(
                f"the observation has {len(flat)} numbers here, and {len(observations.dimensions)} elsewhere."
            )
        for value, dimension, buffer in zip(flat, observations.dimensions, self.outputs.observation, strict=True):
            translator.each_option(partial(self._publish_number, translator, dimension, buffer), value)
        if self.simulator.has_masks:
            observed = self._observed_flags(translator, observation)
            mask = _entry(translator, info, "action_mask")
            translator.each_option(partial(self._publish_mask, translator, is_over, observed), mask, takes_none=True)
        elif self.simulator.heeds_masks:
            has_none = translator.compare(ast.Is(), _entry(translator, info, "action_mask"), None)
            builder.check(translator.condition(has_none), LATE_MASK)

    def _publish_number(self, translator: ObjectTranslator, dimension: Dimension, buffer: Buffer, value: Any) -> None:
        builder = translator.builder
        number = _numbered(translator, dimension, value)
        kind = _wide_enough(translator, buffer, number)
        self.has_widened |= kind != buffer.type
        buffer.type = kind
        if is_float(number):
            builder.check(arithmetic.compare(builder, Comparison.EQ, number, number), f"{dimension.name} was NaN")
        arrays.write(builder, Array(buffer, ()), number)

    def _mask_values(self, translator: ObjectTranslator, mask: Any) -> list[Any]:
        values = _leaves(translator, mask, None)
        if len(values) != self.simulator.mask_form.size:
            raise Unsupported(f"the action mask has {len(values)} values, and must have {self.simulator.mask_form}.")
        return values

    def _observed_flags(self, translator: ObjectTranslator, observation: Any) -> list[Any]:
        """Return the flags of the mask in the observation. Where it has none, they are all set."""
        builder, form = translator.builder, self.simulator.mask_form
        if form.key is None:
            return [True] * form.size
        flags = []
        for value in self._mask_values(translator, translator.item(observation, form.key)):
            flag = translator.condition(value)
            is_flag = translator.condition(translator.compare(ast.Eq(), value, flag))
            builder.check(is_flag, not_flags(form.key))
            flags.append(flag)
        return flags

    def _publish_mask(self, translator: ObjectTranslator, is_over: Any, observed: list[Any], mask: Any) -> None:
        builder, count = translator.builder, self.simulator.actions
        both = partial(arithmetic.both, builder)
        if mask is None and owns(self.env, "action_masks"):
            mask = self._call(translator, "action_masks")
        own_flags = observed
        if mask is not None:
            given = [translator.condition(value) for value in self._mask_values(translator, mask)]
            own_flags = list(map(both, observed, given))
        flags = [reduce(both, [own_flags[at] for at in needed]) for needed in self.simulator.mask_form.positions]
        has_none = arithmetic.negation(builder, translator.condition(translator.call(any, tuple(flags))))
        is_stuck = arithmetic.both(builder, has_none, arithmetic.negation(builder, is_over))
        builder.check(arithmetic.negation(builder, is_stuck), NO_LEGAL_ACTION)
        legal = Items(arithmetic.select(builder, has_none, True, flag) for flag in flags)
        arrays.fill(builder, arrays.over(self.outputs.legal, (count,)), arrays.as_array(builder, legal))


def _wide_enough(translator: ObjectTranslator, buffer: Buffer, number: Any) -> np.dtype:
    """Return a type that holds this number of the observation exactly, and any that it has been on other paths."""
    builder = translator.builder
    if not builder.follows_python:
        return arithmetic.common_type(builder, number, Scalar(builder.variable(buffer.type)))
    buffer.python_types |= python_types.types_of(number)
    kind = python_types.storage_for(builder, buffer.python_types)
    return INT if kind == BOOL else kind


def _is_info(value: Any) -> bool:
    return isinstance(value, dict | Opaque) or (isinstance(value, OneOf) and all(map(_is_info, value.options)))


def _entry(translator: ObjectTranslator, info: Any, key: str) -> Any:
    """None where `info` has no such key. One that the check against the real class finds there declines the class."""

    def look_up(each: Any) -> Any:
        return containers.call(translator, each, "get", key) if isinstance(each, dict) and key in each else None

    return translator.each_option(look_up, info, takes_none=True)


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


def _leaves(translator: ObjectTranslator, observation: Any, layout: Layout) -> list[Any]:
    if isinstance(observation, OneOf) and not all(
        isinstance(each, str | None) or is_number(each) for each in observation.options
    ):
        return translator.unpack(
            translator.each_option(lambda each: tuple(_leaves(translator, each, layout)), observation)
        )
    if isinstance(observation, Opaque):
        raise observation.refusal()
    if isinstance(layout, dict):
        return [
            leaf
            for key, part in layout.items()
            for leaf in _leaves(translator, translator.item(observation, key), part)
        ]
    if layout is None and not (arrays.is_array(observation) or isinstance(observation, tuple | list)):
        return [observation]
    parts = translator.unpack(observation)
    return [
        leaf
        for each, part in zip(parts, layout or [None] * len(parts), strict=False)
        for leaf in _leaves(translator, each, part)
    ]


def _numbered(translator: ObjectTranslator, dimension: Dimension, value: Any) -> Any:
    if not (isinstance(value, str) if dimension.labels else is_number(value)):
        raise Unsupported(f"{dimension.name} is {describe(value)} here, unlike elsewhere.")
    if not dimension.labels:
        return value
    problem = f"{dimension.name} was {value!r}, which random play never gave. Observe a number instead"
    translator.builder.check(value in dimension.labels, problem)
    return dimension.labels.index(value) if value in dimension.labels else 0
