"""A sweep whose simulator runs out of room goes on with more."""

from gpu_core import train
from tests.support.commands import run
from tests.support.outgrowing import LATE, Queue, env_for
from tests.support.short_checks import with_short_checks  # noqa: F401


def test_a_sweep_goes_on_and_keeps_its_protocol(capsys):
    sweep = {"env": env_for(Queue), "steps": LATE + 400, "seeds": 2, "confirm": False, "eval_points": 1}
    sweep["parameters"] = {"alpha": [0.1, 0.5], "epsilon": 1}
    results = run(sweep, quiet=False)
    assert "compiled again with more room" in " ".join(capsys.readouterr().out.split())
    expected = train(env_for(Queue), sweep["parameters"], seeds=2, steps=sweep["steps"], eval_points=1, device="cpu")
    assert sorted(results.agents.online_return) == sorted(expected.online_return.ravel())
    assert run(sweep).summary["agents_trained"] == 0
