"""Laying out the descent of a rule's loss, and translating that loss with its gradient."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpu_core.agents.logs import MOST_NAMES
from gpu_core.agents.values.base import LaidOut
from gpu_core.agents.values.network.descent import Descent, Sample, SampleLogs, State
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.compiler.frontend.advice import Advice
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.gradients import translate_gradient
from gpu_core.compiler.frontend.values import Array, Instance, Method, Value
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Function, Variable
from gpu_core.compiler.ir.passes.gradients.activity import Independent, NoGradient
from gpu_core.errors import InputError
from gpu_core.learners.base import Learner

SAMPLE = Variable("sample", INT)
STATE = Instance(State, {"is_next": False})
NEXT_STATE = Instance(State, {"is_next": True})
KEEPS_NOTHING = "A loss can keep nothing, but self.log records a value."
LOSS_ADVICE = Advice(
    for_shared_variable=KEEPS_NOTHING,
    for_new_attribute=KEEPS_NOTHING,
    for_printing="To see a value, record it with self.log.",
    for_foreign_draw="A loss may not draw.",
    constant_size="a constant, such as self.n_actions",
)


class Loss:
    """Declares what a descent keeps.

    Args:
        batch: The object that is a `Batch` to it.
        kept: As `Sample` has them.

    Attributes:
        descent: The `Descent`, for the batch's own code to call.
    """

    def __init__(self, laid_out: LaidOut, layout: NetworkLayout, batch: Instance, kept: Any) -> None:
        allocator = laid_out.allocator
        learner = laid_out.agent.attributes["learner"].attributes
        self.allocator = allocator
        allocator.module.advice = LOSS_ADVICE
        self.rule = learner["rule"]
        self.outputs = learner["network"].attributes["outputs"]
        self.slopes = layout.matrix("slopes", (layout.samples, layout.outputs), FLOAT32, layout.slope_stride)
        shared = {"network": learner["network"], "batch": batch, "chunk": allocator.chunk, "rule": self.rule}
        self.sample = allocator.instance(Sample, **shared, number=allocator.for_one_call("sample", INT), kept=kept)
        self.rule.attributes["_sample"] = self.sample
        totals = allocator.matrix(FLOAT32, layout.samples, 2 * MOST_NAMES) if self._may_log else None
        self.logs = allocator.instance(SampleLogs, sample=self.sample, totals=totals)
        self.descent = allocator.instance(
            Descent, **shared, layout=layout, sample=self.sample, logs=self.logs, slopes=self.slopes
        )

    @property
    def _may_log(self) -> bool:
        return not self.rule.kind.__module__.startswith("gpu_core.")

    @contextmanager
    def logging_by_sample(self) -> Iterator[None]:
        """Within, translate code that the members of a team run side by side."""
        logs = self.allocator.logs
        intrinsics = self.allocator.module.intrinsics

        def translate_log(translator: Evaluator, learner: Value, name: Value, value: Value = None) -> None:
            translator.call(Method(SampleLogs.add, self.logs), logs.place_of(name, value), value)

        intrinsics[Learner.log] = translate_log
        yield
        intrinsics[Learner.log] = logs.translate_call
        self.logs.attributes["registers"] = tuple(Array(buffer, ()) for buffer in logs.buffers)

    def translate(self, refused: Mapping[Buffer, str]) -> Function:
        """Return `add_slopes`. `refused` are the outputs in which the loss may have no slope, with the cause."""
        code = self.rule.kind.sample_loss.__code__
        defined_at = code.co_filename, code.co_firstlineno
        try:
            with self.logging_by_sample():
                return translate_gradient(
                    self.allocator.module,
                    Sample.loss,
                    self.sample,
                    SAMPLE,
                    name="add_slopes",
                    inputs=self.outputs.buffer,
                    slopes=self.slopes.buffer,
                    refused=refused,
                    defined_at=defined_at,
                )
        except NoGradient as error:
            file, line = error.source or defined_at
            cause = str(error)
            if isinstance(error, Independent):
                cause = (
                    "this loss has no slope in self.network(state), so nothing would be learned. No gradient flows "
                    "through the target network, stop_gradient, argmax, a comparison or rounding"
                )
            raise InputError(f"{file}, line {line}: {cause}.") from None
