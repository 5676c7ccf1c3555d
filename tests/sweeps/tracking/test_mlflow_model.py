"""The policy as an MLflow model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from analysis.mlflow_store import store_uri
from gpu_core import InputError
from sweeps.tracking.client import open_client
from tests.support.commands import environment, qsweep, run
from tests.support.mlflow_runs import empty_store

WITHOUT_QSWEEP = """
import json, sys
sys.modules.update(dict.fromkeys(["analysis", "gpu_core", "sweeps", "numba", "gymnasium"]))
import mlflow, numpy as np, pandas as pd

hands, cliff, pole = (mlflow.pyfunc.load_model(uri) for uri in sys.argv[1:])
observations = np.load("observations.npy")
answers = [hands.predict(pd.DataFrame({"state": [(20, 10, False), [5, 2, 0]]}))]
answers += [cliff.predict(pd.DataFrame({"state": range(37)}))]
answers += [pole.predict(each) for each in (observations, observations.astype(float))]
answers += [model.predict(model.input_example) for model in (hands, cliff, pole)]
print(json.dumps([each.tolist() for each in answers]))
"""


def test_each_environment_has_a_model_that_loads_without_qsweep():
    empty_store()
    sweep = {
        "env": ["Blackjack-v1", "CliffWalking-v1", "CartPole-v1"],
        "eval_horizon": 50,
        "parameters": {"alpha": [0.1, 0.5]},
    }
    results = run(sweep, track=True, register_model="mine")
    parent, uri = results.summary["mlflow_run_id"], store_uri(Path("results"))
    np.save("observations.npy", observations := np.random.default_rng(0).normal(0, 0.1, (50, 4)).astype(np.float32))
    uris = ["models:/mine-Blackjack-v1/1", f"runs:/{parent}/policy-CliffWalking-v1", "models:/mine-CartPole-v1/latest"]
    output = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_QSWEEP, *uris], env=environment(MLFLOW_TRACKING_URI=uri)
    )
    hands, cliff, *poles, _, _, example = json.loads(output)
    hand, step, push = map(results.policy, results.environments)
    assert hands == [hand((20, 10, 0)), hand((5, 2, 0))] and cliff == list(map(step, range(37)))
    assert poles == [list(map(push, observations))] * 2 and len(set(poles[0])) == 2 and example == [push([0, 0, 0, 0])]

    models = list(Path("results").rglob("MLmodel"))
    assert len(models) == 3 and not list(Path("results").rglob("*.pkl"))
    for model in models:
        needed = {line.partition("==")[0] for line in model.with_name("requirements.txt").read_text().split()}
        assert needed == {"mlflow", "numpy"} and "signature:" in model.read_text()

    assert "models:/mine-CartPole-v1/1" in qsweep("track", "out", "--register-model", "mine").stdout
    assert len(open_client(uri).search_model_versions()) == len(list(Path("results").rglob("MLmodel"))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"track": False}, "needs MLflow"), ({"track": True, "register_model": "a/b"}, "short name")],
)
def test_a_model_that_cannot_be_registered_is_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        run(**{"register_model": "mine"} | options)
