"""Compiling a generated class, and holding the compiled code to CPython's record.

`load_environment` is not used, since its own check would decline a class that is translated wrongly, and so hide it.
"""

import importlib.util
import itertools
import pickle
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from benchmarks.generated.classes import generate
from benchmarks.generated.playing import ACTIONS, Record, play
from benchmarks.generated.unoptimised import unoptimised_machine_code
from gpu_core.compiler.frontend.objects.methods import Declined
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.environments.simulators.checking.native import Native
from gpu_core.environments.simulators.compiling import Compiler
from gpu_core.environments.simulators.copies.prototype import Prototype
from gpu_core.environments.simulators.masks import possible_forms
from gpu_core.environments.simulators.observation_survey import observations_of
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode

OPTIMISED_EVERY = 50  # seeds, one goes through LLVM's optimiser as a sweep's code does
_serials = itertools.count()


class Outcome(Enum):
    AGREES = "agrees"
    STOPPED = "stopped where Python raises"
    STOPPED_ALONE = "stopped where Python goes on"
    DECLINED = "declined"
    DIFFERS = "differs"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    detail: str = ""
    more_room: Room | None = None  # with which the code would go on, where it has stopped for want of it

    @property
    def is_failure(self) -> bool:
        return self.outcome in (Outcome.DIFFERS, Outcome.CRASHED)

    @property
    def has_compiled(self) -> bool:
        return self.outcome not in (Outcome.DECLINED, Outcome.CRASHED)


@contextmanager
def _imported(source: str) -> Iterator[Any]:
    """The module, from a file of its own, since the compiler reads its source."""
    name = f"generated_{next(_serials)}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.py")
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), vars(sys.modules[name]))
            yield sys.modules[name]
        finally:
            del sys.modules[name]


def translate(source: str, record: Record, room: Room | None = None) -> SimulatorCode:
    """Raises Declined."""
    with _imported(source) as module:
        env = module.Generated()
        simulator = Simulator(
            name="Generated",
            prototype=Prototype(env, None, {}, Path(module.__file__).parent),
            observations=observations_of(None, [tuple(record.told[0])]),
            action_values=tuple(range(ACTIONS)),
            has_masks=False,
            mask_form=possible_forms(None, tuple(range(ACTIONS)))[0],
            time_limit=None,
        )
        code = Compiler(simulator, env, room or Room()).compile()
    pickle.dumps(code)  # as it is for a cache or a worker, which fails if it refers to the module
    return code


def _without_folder(message: object) -> str:
    return re.sub(r"\S*generated_\d+\.py, ", "", str(message))


def compare(code: SimulatorCode, native: Any, record: Record) -> Verdict:
    """`native` runs the code, and has `run` and `memory` as `Native` does."""
    outputs = code.outputs
    buffers = [*outputs.observation, outputs.reward, outputs.terminated, outputs.truncated]
    names = [f"observation[{at}]" for at in range(len(outputs.observation))] + ["reward", "terminated", "truncated"]
    for number, call in enumerate(record.calls):
        native.run(call)
        has_raised = number == len(record.told)
        if site := int(native.memory[code.fault][0]):
            outcome = Outcome.STOPPED if has_raised else Outcome.STOPPED_ALONE
            fault = code.sites[site - 1]
            return Verdict(outcome, _without_folder(fault), code.more_room.get(fault))
        when = f"on call {number} ({'reset' if call < 0 else f'action {call}'})"
        if has_raised:
            return Verdict(Outcome.DIFFERS, f"{when}, Python raised {record.error!r}, and the compiled code went on")
        for name, buffer, expected in zip(names, buffers, record.told[number], strict=False):
            found = float(native.memory[buffer][0])
            if found != expected:
                return Verdict(Outcome.DIFFERS, f"{when}, {name} was {expected!r} in Python, and {found!r} compiled")
    return Verdict(Outcome.AGREES)


def judge(source: str, runner: Callable[[SimulatorCode], Any] = Native) -> Verdict:
    record = play(source)
    try:
        room = None
        while True:
            code = translate(source, record, room)
            verdict = compare(code, runner(code), record)
            if verdict.more_room is None:
                return verdict
            room = verdict.more_room
    except Declined as declined:
        return Verdict(Outcome.DECLINED, _without_folder(declined))
    except Exception as error:  # any other is the compiler's own fault
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return Verdict(Outcome.CRASHED, f"{Path(frame.filename).name}, line {frame.lineno}: {error!r:.200}")


def judge_as_seed(seed: int, source: str) -> Verdict:
    """The seed decides whether the machine code is optimised."""
    if seed % OPTIMISED_EVERY == 0:
        return judge(source)
    with unoptimised_machine_code():
        return judge(source)


def judge_seed(seed: int) -> Verdict:
    return judge_as_seed(seed, generate(seed))
