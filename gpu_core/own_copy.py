"""Scoring an agent in the copy that it was trained in, whose state its own actions may have led elsewhere."""

import hashlib
from dataclasses import replace
from typing import Any

from gpu_core.agents.streams import stream_starts
from gpu_core.backends.devices import open_device
from gpu_core.environments.parts import make_task
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError
from gpu_core.evaluation import score_tables
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.task_run import TaskRun
from gpu_core.validation import Array

SCORINGS = {"compiled": 16, "python": 4}  # in each of the two states


def _run_of(simulator: Simulator, protocol: Protocol, columns: Columns, phase: str, seed: int) -> TaskRun:
    streams = stream_starts(protocol.random_seed, phase, range(seed, seed + 1))
    return TaskRun(make_task(simulator, protocol, columns, streams), open_device("cpu"))


def _train_compiled(simulator: Simulator, *agent: Any) -> tuple[TaskRun, Simulator | None]:
    from gpu_core.environments.simulators.lasting.scored_code import code_from_state
    from gpu_core.environments.simulators.lasting.shown_state import showing_state, shown_state

    assert simulator.code
    run = _run_of(replace(simulator, code=showing_state(simulator.code), digest=f"{simulator.digest} shown"), *agent)
    for _ in run.slices():
        pass
    assert run.task.program
    [registers] = run.population.written("registers").view(run.task.program.registers.dtype)
    state = shown_state(simulator.code, registers)
    if not state:
        return run, None
    digest = hashlib.sha256(b"".join(numbers.tobytes() for numbers in state.values())).hexdigest()
    return run, replace(simulator, code=code_from_state(simulator, state, None), digest=f"{simulator.digest} {digest}")


def _train_stepped(simulator: Simulator, *agent: Any) -> tuple[TaskRun, Simulator | None]:
    from gpu_core.environments.simulators.lasting.python_player import PythonPlayer

    run = _run_of(simulator, *agent)
    own = None
    for _ in run.slices():
        if run.points == run.task.protocol.eval_points:  # after the last slice, its classes and globals are put back
            player = PythonPlayer(simulator)
            player.take_over(run.population.host.stepper)  # type: ignore[attr-defined]
            own = player.pickled_faithfully()
    return run, own


def own_copy_scores(
    simulator: Simulator, protocol: Protocol, columns: Columns, shape: dict[str, Any], phase: str, seed: int
) -> tuple[Array, Array] | None:
    """Trains one agent again, since results keep nothing of its copy, and scores it in two states on the same seeds.

    Args:
        simulator, protocol, columns, phase, seed: The agent. `columns` has one setting.
        shape: Its `bins` and `tilings`, or its network, as `score_tables` takes them.

    Returns:
        Its scores in the common state and in its own copy. None where nothing that the actions bear on outlives
        `reset`, or where its copy cannot be kept or played any further.
    """
    from gpu_core.environments.simulators.lasting.suspicion import what_may_last

    if not what_may_last(simulator).from_steps:
        return None
    trials = range(SCORINGS[simulator.kind])
    # The two copies stand at different places in a cycle, which only a whole one makes up for.
    if ScoredState.of(protocol).spread:
        scoring = replace(protocol, eval_episodes=ScoredState.of(protocol).spread.span)
    else:
        scoring = protocol
    train = _train_compiled if simulator.code else _train_stepped
    try:
        run, own = train(simulator, protocol, columns, phase, seed)
        if own is None:
            return None
        q = run.result(1).q
        assert q is not None
        tables = q[0].repeat(len(trials), axis=0)
        in_common = score_tables(simulator, scoring, shape, tables, trials)
        return in_common, score_tables(own, replace(scoring, warm_up_steps=None), shape, tables, trials)
    except InputError:  # it may have come to the end of its data, and the sweep itself is finished
        return None
