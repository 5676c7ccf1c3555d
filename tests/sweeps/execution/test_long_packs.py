"""A pack that takes long is saved as it goes, and nothing is trained twice."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

import analysis
from analysis.format import Folder, WinnerTables
from gpu_core import task_run, train
from sweeps import rounds
from sweeps.execution import packing
from sweeps.execution.packing import Pack, Packer
from sweeps.spec.plan import make_plan
from tests.support.commands import (
    QSWEEP,
    SMALL,
    agents_in,
    assert_same_results,
    environment,
    run,
    running,
    stored_packs,
    sweep_file,
    wait_until,
    with_startup_code,
)

ONE_PACK = {"steps": 20_000, "seeds": 5, "eval_points": 100, "parameters": {"algorithm": "sarsa", "epsilon": 0.5}}
STEPPED = ONE_PACK | {"env": {"id": "CartPole-v1", "compile": False}, "steps": 300, "seeds": 7, "eval_points": 10}
STEPPED |= {"eval_episodes": 1}
# Each slice leaves a line in a file, and takes a while.
SLOW = """
import time
from gpu_core import task_run
def train_slice(run, *arguments, train_slice=task_run.TaskRun._train_slice):
    train_slice(run, *arguments)
    print(run.points, file=open({log!r}, "a"), flush=True)
    time.sleep(0.1)
task_run.TaskRun._train_slice = train_slice
"""


@pytest.fixture
def steps_trained(monkeypatch):
    """Of each slice in this process, the point that it began at and its agents."""
    slices, train_slice = [], vars(task_run.TaskRun)["_train_slice"]

    def noting(run, *arguments):
        slices.append((run.points, run.task.agent_count))
        train_slice(run, *arguments)

    monkeypatch.setattr(task_run.TaskRun, "_train_slice", noting)
    return slices


def stop_after(slices, number, changes, *options):
    """Returns the points that had been scored at each slice."""
    log = Path("log").absolute()
    log.touch()
    command = [*QSWEEP, "run", sweep_file(changes), "--out", "out", "--no-track", "--device", "cpu", *options]
    slow = environment(**with_startup_code(Path.cwd(), SLOW.format(log=str(log))))
    with running(command, env=slow, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as driver:
        wait_until(lambda: len(log.read_text().split()) >= slices or driver.poll() is not None)
        started = psutil.Process(driver.pid).children(recursive=True)
        # A terminal sends Ctrl-C to every process of the command, as Slurm does SIGTERM.
        (os.kill if number == signal.SIGKILL else os.killpg)(driver.pid, number)
        assert driver.wait() == (-number if number == signal.SIGKILL else 130), driver.communicate()
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in started), 20)
    return list(map(int, log.read_text().split()))


@pytest.mark.parametrize(
    ("number", "options"),
    [(signal.SIGINT, []), *((each, ["--max-concurrent", 1]) for each in (signal.SIGINT, signal.SIGTERM))],
)
@pytest.mark.thorough(but_one_in=2)
def test_ctrl_c_loses_nothing(number, options, steps_trained):
    scored = stop_after(10, number, ONE_PACK, *options)
    assert not stored_packs("out")
    resumed = run(ONE_PACK, device="cpu")
    assert steps_trained[0] == (scored[-1], 5) and not list(Path("out/store/checkpoints").iterdir())
    assert_same_results(resumed, run(ONE_PACK, "unbroken"))


def test_a_kill_loses_only_the_work_since_the_last_save_and_leaves_no_process(steps_trained):
    scored = stop_after(30, signal.SIGKILL, ONE_PACK, "--max-concurrent", 1, "--checkpoint-seconds", 0.5)
    resumed = run(ONE_PACK, device="cpu")
    assert 0 < steps_trained[0][0] <= scored[-1]
    assert_same_results(resumed, run(ONE_PACK, "unbroken"))


def test_a_stepped_sweep_keeps_its_finished_agents():
    scored = stop_after(45, signal.SIGINT, STEPPED, "--pack-size", 7)
    assert 0 < agents_in(stored_packs("out")) <= scored.count(10) <= agents_in(stored_packs("out")) + 1 < 8
    assert_same_results(run(STEPPED), run(STEPPED, "unbroken"))
    assert len(stored_packs("unbroken")) == 1


def test_a_checkpoint_of_another_version_is_not_used(monkeypatch, capsys):
    stop_after(3, signal.SIGTERM, ONE_PACK)
    monkeypatch.setattr(task_run, "CORE_VERSION", 0)
    assert_same_results(run(ONE_PACK, quiet=False, device="cpu"), run(ONE_PACK, "unbroken"))
    assert "5 agents were saved midway by another version of qsweep" in capsys.readouterr().out


@pytest.mark.parametrize("changes", [{"seeds": 21}, {"seeds": 21, "halving": "seeds"}])
def test_curves_have_the_same_bits_whatever_the_packs(changes, device):
    expected = run(changes, device="cpu")
    for size in (1, 5, 13, 50):
        assert_same_results(run(changes, f"packs-of-{size}", pack_size=size, device=device), expected)


@pytest.mark.parametrize("confirm", [False, {"top": 2, "seeds": 6, "final_seeds": 70}])
def test_the_winner_is_not_trained_again_for_its_tables(confirm, steps_trained):
    results = run({"confirm": confirm, "eval_points": 1, "steps": 200}, pack_size=5)
    assert sum(agents for _, agents in steps_trained) == len(results.agents)
    seeds, phase = (64, "final") if confirm else (6, "search")
    again = train(SMALL["env"], results.best["parameters"], seeds=seeds, steps=200, phase=phase, q_tables=True)
    assert np.array_equal(WinnerTables.read(Folder(Path("out")).winner_tables(0)).q, again.q[0])


def test_a_large_search_with_no_confirmation_says_that_it_trains_the_winner_again(monkeypatch, capsys):
    run(out="kept")
    monkeypatch.setattr(rounds, "MOST_SEARCH_TABLE_NUMBERS", 0)
    run(quiet=False)
    assert "training 6 agents of the winner again" in capsys.readouterr().out
    assert np.array_equal(*(WinnerTables.read(Folder(Path(each)).winner_tables(0)).q for each in ("kept", "out")))
    assert not Folder(Path("out")).retraining.exists() and analysis.load("out").summary["agents_trained"] == 36


def test_packs_are_sized_by_the_time_that_the_last_one_took():
    plan = make_plan(SMALL | {"steps": 10**6, "parameters": {"alpha": {"min": 0.1, "max": 1, "count": 10_000}}})
    packer = Packer(plan.environments, "cpu", None)
    packer.begin([Pack(0, "search", plan.settings, range(8))])
    packer.note(first := packer.next(1), packing.PACK_SECONDS / 10)
    packer.note(second := packer.next(1), 1000 * packing.PACK_SECONDS)
    assert second.agents == pytest.approx(10 * first.agents, rel=0.1)
    assert packer.next(1).agents == packing.FILLING_AGENTS["cpu"]
