"""Training in pieces gives the result of training at once, wherever it is left and taken up again."""

import numpy as np
import pytest

from gpu_core import load_environment
from gpu_core.engine import make_task, open_device, resolve_protocol, stream_starts
from gpu_core.parameters import complete, select
from gpu_core.pieces import Piece, PiecewiseRun, train_in_pieces

WHOLE = Piece(range(3), range(5))


@pytest.fixture(scope="module")
def task_of():
    lake = load_environment("FrozenLake-v1")
    protocol = resolve_protocol(lake, steps=400, eval_points=4)
    columns = complete({"alpha": np.array([0.1, 0.5, 0.9]), "q_init": 0.5})

    def make(piece):
        rows = slice(piece.rows.start, piece.rows.stop)
        return make_task(lake, protocol, select(columns, rows), stream_starts(0, "search", piece.seeds))

    return make


@pytest.fixture
def room_for_two(monkeypatch):
    monkeypatch.setattr("gpu_core.pieces.fits", lambda task, device: task.agent_count <= 2)


@pytest.fixture(scope="module")
def at_once(task_of):
    return train_in_pieces(task_of(WHOLE), open_device("cpu"), q_tables=True)


def test_the_pieces_are_joined_into_the_same_result(task_of, at_once, room_for_two):
    joined = train_in_pieces(task_of(WHOLE), open_device("cpu"), q_tables=True)
    np.testing.assert_equal(joined.agents, at_once.agents)
    np.testing.assert_equal(joined.curves, at_once.curves)
    np.testing.assert_array_equal(joined.q, at_once.q)


def test_a_run_that_is_left_after_every_slice_trains_each_agent_once(task_of, at_once, room_for_two):
    remaining = [WHOLE]
    finished = []
    saved_midway = 0
    while remaining:
        run = PiecewiseRun(task_of, remaining, open_device("cpu"), tables=5)
        slices = run.slices()
        next(slices, None)
        finished += run.take_finished()
        remaining = run.save()
        saved_midway += sum(piece.state is not None for piece in remaining)
        slices.close()

    assert saved_midway > len(finished)
    assert sum(piece.agents for piece, _ in finished) == WHOLE.agents
    for piece, result in finished:
        np.testing.assert_array_equal(result.q, at_once.q[np.ix_(piece.rows, piece.seeds)])


def test_a_run_that_fails_within_a_slice_is_not_saved(task_of, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("the card fell off the bus")

    run = PiecewiseRun(task_of, [WHOLE], open_device("cpu"), tables=0)
    slices = run.slices()
    next(slices)
    monkeypatch.setattr("gpu_core.task_run.TaskRun._train_slice", fail)
    with pytest.raises(RuntimeError, match="fell off"):
        next(slices)
    assert run.save() == [WHOLE]
