"""Playing a generated class in CPython, and recording all that an agent would be told."""

import io
import random
import traceback
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any

from gpu_core.environments.simulators.checking.native import RESET, START

ACTIONS = 4
CALLS = 48  # of reset and step, which is about four episodes
LARGEST_MODEST = 1e5
FILE_NAME = "<generated>"


@dataclass
class Record:
    calls: list[int] = field(default_factory=list)  # START, RESET or an action
    told: list[list[float]] = field(default_factory=list)  # the observation, and after a step its reward and endings
    error: Exception | None = None  # what the last call raised
    failed_line: str = ""

    @property
    def is_modest(self) -> bool:
        """Whether its numbers are finite, and far from the limit of 32 bits."""
        return all(abs(number) < LARGEST_MODEST for numbers in self.told for number in numbers)


def _play_into(record: Record, env: Any) -> None:
    actions = random.Random(0)
    is_over = True
    for _ in range(CALLS):
        if is_over:
            record.calls.append(RESET if record.calls else START)
            told, _ = env.reset(seed=0)
            is_over = False
        else:
            record.calls.append(actions.randrange(ACTIONS))
            observation, reward, terminated, truncated, _ = env.step(record.calls[-1])
            told = (*observation, reward, bool(terminated), bool(truncated))
            is_over = terminated or truncated
        # A Python float holds every float32, and every modest integer, exactly.
        record.told.append([float(number) for number in told])


def play(source: str) -> Record:
    """Every class is given the same actions."""
    record = Record()
    namespace: dict[str, Any] = {"__name__": __name__}  # in which a dataclass looks for its module
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns where a small integer wraps round, which is put to the test
        code = compile(source, FILE_NAME, "exec")
        try:
            exec(code, namespace)
            _play_into(record, namespace["Generated"]())
        except Exception as error:  # a generated class may fail in any way
            record.error = error
            for frame, line in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_filename == FILE_NAME:
                    record.failed_line = source.splitlines()[line - 1].strip()
    return record
