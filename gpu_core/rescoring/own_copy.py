"""Scoring an agent in the copy that it was trained in, whose state its own actions may have led elsewhere."""

from dataclasses import replace
from functools import partial
from typing import Any

from gpu_core.agents.streams import stream_starts
from gpu_core.backends.devices import open_device
from gpu_core.environments.room import with_enough_room
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Stepper
from gpu_core.environments.tasks import make_task
from gpu_core.errors import InputError
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.rescoring.kept_tables import score_tables
from gpu_core.task_run import TaskRun
from gpu_core.validation import Array


def own_copy_scores(
    simulator: Simulator, protocol: Protocol, columns: Columns, shape: dict[str, Any], phase: str, seed: int
) -> tuple[Array, Array] | None:
    """Train one agent again, since results keep nothing of its copy, and score it in two states on the same seeds.

    Args:
        simulator, protocol, columns, phase, seed: The agent. `columns` has one setting.
        shape: Its `bins` and `tilings`, or its network, as `score_tables` takes them.

    Returns:
        Its scores in the common state and in its own copy. None where nothing that the actions bear on outlives
        `reset`, or where its copy cannot be kept or played any further.
    """
    try:
        return with_enough_room(simulator, partial(_scores, protocol, columns, shape, phase, seed))
    except InputError:  # it may have come to the end of its data, and the sweep itself is finished
        return None


def _scores(
    protocol: Protocol, columns: Columns, shape: dict[str, Any], phase: str, seed: int, simulator: Simulator
) -> tuple[Array, Array] | None:
    # It needs the simulators' compiler, which a sweep of tables starts sooner without.
    from gpu_core.environments.simulators.lasting.own_copy import OwnCopy, over_whole_cycles

    own_copy = OwnCopy(simulator)
    if not own_copy.may_differ():
        return None
    streams = stream_starts(protocol.random_seed, phase, range(seed, seed + 1))
    trials = range(own_copy.scorings)
    scoring = over_whole_cycles(protocol)
    run = TaskRun(make_task(own_copy.to_train_in(), protocol, columns, streams), open_device("cpu"))
    as_left = None
    for _ in run.slices():
        # This cannot wait for the loop's end, when a stepped simulator's classes and globals have been put back.
        if run.points == protocol.eval_points:
            as_left = own_copy.left_by(RunningAgent(run))
    if as_left is None:
        return None
    q = run.result(1).q
    assert q is not None
    tables = q[0].repeat(len(trials), axis=0)
    in_common = score_tables(simulator, scoring, shape, tables, trials)
    in_own_copy = score_tables(as_left, replace(scoring, warm_up_steps=None), shape, tables, trials)
    return in_common, in_own_copy


class RunningAgent:
    """The one agent of a run, as `OwnCopy` reads it."""

    def __init__(self, run: TaskRun) -> None:
        self.task: Any = run.task
        self.population: Any = run.population

    def registers(self) -> Any:
        [record] = self.population.written("registers").view(self.task.program.registers.dtype)
        return record

    def stepper(self) -> Stepper:
        return self.population.host.stepper
