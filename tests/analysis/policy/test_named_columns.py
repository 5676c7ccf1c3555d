"""A policy, and its MLflow model, read a data frame or records by column name, and an array by position."""

import json
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import analysis
from analysis import Policy
from gpu_core import InputError, evaluate, load_environment, table_from_function
from sweeps.environments.representations import representation_for
from sweeps.environments.simulator_policies import as_policy, plan_lines
from sweeps.tracking.model import save_policy_model
from tests.support.commands import ROOT, run

ROWS = [{"stock": 0, "demand": 3}, {"stock": 3, "demand": 0}]
COUNT = spaces.Discrete(4)
DEPOT = spaces.Dict({"stock": COUNT, "demand": COUNT})  # which sorts its keys


class Observed(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space, has_masks):
        self.observation_space = space
        self.info = {"action_mask": [1, 1]} if has_masks else {}

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), self.info

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, self.info


def simulator_of(space, has_masks=False):
    return load_environment({"python": Observed(space, has_masks), "compile": False})


def policy_for(space, has_masks=False):
    """It takes action 1 where the first of an array's numbers is above the last. Each number has four values."""
    simulator = simulator_of(space, has_masks)
    shape = [4] * len(simulator.observations.dimensions)
    q = np.array([[0, numbers[0] - numbers[-1]] for numbers in np.ndindex(*shape)], np.float32)
    return as_policy(representation_for(simulator, {"bins": "4"}, None), q)


class Served:
    """A saved model, asked through the function that answers the requests of `mlflow models serve`."""

    def __init__(self, policy, folder):
        from mlflow.pyfunc import load_model

        save_policy_model(folder / "model", policy)
        self.model = load_model(str(folder / "model"))
        self.inputs = self.model.metadata.get_input_schema()

    def ask(self, **request):
        return self.post(json.dumps(request), "application/json")

    def post(self, body, kind):
        from mlflow.pyfunc.scoring_server import invocations

        return json.loads(invocations(body, kind, self.model, self.inputs).response)["predictions"]


@pytest.fixture(scope="module")
def depot():
    return policy_for(DEPOT)


@pytest.fixture(scope="module")
def served_depot(depot, tmp_path_factory):
    return Served(depot, tmp_path_factory.mktemp("depot"))


def test_columns_go_by_name_in_any_order(depot):
    frame = pd.DataFrame(ROWS)
    named = [ROWS, frame, frame[["demand", "stock"]], frame.to_records(index=False), frame.itertuples(index=False)]
    by_position = [[[3, 0], [0, 3]], pd.DataFrame([[3, 0], [0, 3]]), pd.DataFrame({1: [0, 3], 0: [3, 0]})]
    for rows in (*named, *by_position, pd.DataFrame({"state": ROWS})):
        assert depot.predict(rows).tolist() == [1, 0]
    assert plan_lines(simulator_of(DEPOT))[-1].endswith("in the order of an array: demand, stock")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"stock": [0]}), "lacks 'demand'. .* takes the columns 'demand', 'stock'"),
        (pd.DataFrame({"stock": [0], "demnad": [3]}), "lacks 'demand' and has the unknown 'demnad'"),
        ([{"stock": 0, "demand": 3, "day": 1}], "has the unknown 'day'"),
        (pd.DataFrame([ROWS[0], {"stock": 1}]), "lacks 'demand'"),
        (pd.DataFrame([[0, 1, 2]], columns=["stock", "demand", "stock"]), "given twice"),
        ([{"stock": 1.7, "demand": 3}], "is no observation"),
        (ROWS[0], "one dict"),
    ],
)
def test_wrong_columns_are_refused(depot, rows, message):
    with pytest.raises(ValueError, match=message):
        depot.predict(rows)


def test_a_part_of_an_observation_is_one_column_or_several():
    one, two = spaces.Box(0, 4, (1,)), spaces.Box(0, 4, (2,))
    policy = policy_for(spaces.Dict({"zone": spaces.Dict({"it's": one}), "at": two, "both": spaces.Tuple([COUNT])}))
    nested = [{"zone": {"it's": [last]}, "both": (1,), "at": np.array([2, 0])} for last in (0, 3)]
    flat = pd.DataFrame({"zone.it's": [0, 3], "at[1]": 0, "both": 1, "at[0]": 2})
    for rows in (nested, pd.DataFrame(nested), pd.json_normalize(nested), flat):
        assert policy.predict(rows).tolist() == [1, 0]


def test_a_released_policy_takes_names_too():
    policy = analysis.load(ROOT / "tests/fixtures/3c027de/network").policy()
    pinned = json.loads((ROOT / "tests/fixtures/3c027de/actions.json").read_text())["network"]
    frame = pd.DataFrame(pinned["observations"]).add_prefix("observation[").add_suffix("]")
    assert policy.predict(frame.iloc[:, ::-1]).tolist() == pinned["actions"]


def test_the_served_model_takes_names_and_arrays(served_depot):
    frame = pd.DataFrame(ROWS)
    requests = [
        {"dataframe_records": ROWS},
        {"dataframe_split": frame.to_dict("split")},
        {"inputs": ROWS},
        {"instances": ROWS},
        {"inputs": frame.to_dict("list")},
        {"inputs": [[3, 0], [0, 3]]},
        {"instances": [[3, 0], [0, 3]]},
    ]
    assert [served_depot.ask(**request) for request in requests] == [[1, 0]] * len(requests)
    assert served_depot.post(frame.to_csv(index=False), "text/csv") == [1, 0]
    for rows in (frame, ROWS, np.array([[3, 0], [0, 3]]), np.array([[3, 0], [0, 3]], np.float32)):
        assert served_depot.model.predict(rows).tolist() == [1, 0]
    assert served_depot.inputs.input_names()[-2:] == list(served_depot.model.input_example) == ["demand", "stock"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"dataframe_records": [{"stock": 0, "demnad": 3}]}, "lacks 'demand'"),
        ({"dataframe_records": [{"a": 0, "b": 3}]}, "lacks 'demand', 'stock'"),
        ({"dataframe_records": [{"stock": 1.7, "demand": 3}]}, "is no observation"),
        ({"inputs": [[1.7, 3]]}, "is no observation"),
        ({"inputs": [[1]]}, "is no observation"),
        ({"inputs": [[1, 2, 3, 0]]}, "is no observation"),
    ],
)
def test_the_server_tells_its_client_what_is_wrong(served_depot, request_, message):
    from mlflow.exceptions import MlflowException

    with pytest.raises(MlflowException, match=message) as refusal:
        served_depot.ask(**request_)
    assert refusal.value.get_http_status_code() == 400


@pytest.mark.parametrize("space", [spaces.Box(0, 4, (2,)), spaces.Tuple([COUNT, COUNT])])
def test_a_served_array_with_a_mask(space, tmp_path):
    served = Served(policy_for(space, has_masks=True), tmp_path)
    assert served.inputs.input_names()[-4:] == ["observation[0]", "observation[1]", "observation", "mask"]
    masks = [[1, 1], [True, False]]
    assert served.ask(dataframe_records=[{"mask": mask, "observation": [3, 0]} for mask in masks]) == [1, 0]
    assert served.ask(inputs=[{"observation[1]": 0, "observation[0]": 3, "mask": mask} for mask in masks]) == [1, 0]
    assert served.ask(inputs=[[3, 0, *mask] for mask in masks]) == [1, 0]
    assert served.model.predict(served.model.input_example).tolist() == [0]
    with pytest.raises(Exception, match="lacks 'mask'"):
        served.ask(dataframe_records=[{"observation": [3, 0]}])
    with pytest.raises(Exception, match="must have 2 values"):
        served.ask(inputs=[[3, 0, 1, 1], [3, 0, 1]])


def test_a_mask_in_the_observation_is_read_from_its_column():
    seen = policy_for(DEPOT).description | {"has_masks": True, "mask_key": "action_mask", "mask_key_is_enough": True}
    policy = Policy(seen | {"mask_dimensions": [], "mask_size": 2}, policy_for(DEPOT).table)
    rows = [ROWS[0] | {"action_mask": mask} for mask in ([1, 1], [1, 0])]
    assert list(map(policy, rows)) == policy.predict(pd.DataFrame(rows)).tolist() == [1, 0]


def test_a_served_table_refuses_a_state_between_two(tmp_path):
    policy = Policy({"env": "lake", "which": "best", "states": None, "actions": [0, 1]}, np.array([1, 0, 1]))
    served = Served(policy, tmp_path)
    assert served.inputs.input_names() == ["state"]
    assert served.ask(dataframe_records=[{"state": 1}, {"state": 2.0}]) == served.ask(inputs=[1, 2]) == [0, 1]
    assert policy.predict([{"state": 1}, {"state": 2}]).tolist() == [0, 1]
    for request in ({"dataframe_records": [{"state": 1.7}]}, {"inputs": [1.7]}, {"instances": [{"state": 1.7}]}):
        with pytest.raises(Exception, match=r"has no state .*1\.7"):
            served.ask(**request)
    with pytest.raises(ValueError, match="the column 'state' is missing"):
        policy.predict(pd.DataFrame({"stat": [1]}))


@dataclass(frozen=True)
class Room:
    floor: int

    def __str__(self):
        return "room"


def test_states_and_actions_that_print_alike_are_told_apart():
    """Each state pays for the lift to another floor."""
    states, right = [Room(0), Room(1), "room"], [Room(1), Room(0), Room(1)]

    def ride(state, lift):
        return [(1, state, float(lift == right[states.index(state)]), True)]

    table = table_from_function(ride, start=states, actions=[Room(0), Room(1)])
    results = run({"env": table, "steps": 200, "seeds": 2, "parameters": {"epsilon": 1}})
    for policy in (results.policy(), analysis.load("out").policy(which="optimal")):
        assert list(map(policy, states)) == list(map(repr, right))
        assert evaluate(table, policy) == pytest.approx(1)
    assert evaluate(table, Path("out/winner/best_policy.csv")) == pytest.approx(1)


def test_states_that_cannot_be_told_apart_are_refused_before_training():
    nameless = type("Room", (), {"__str__": lambda room: "room"})()
    table = table_from_function(lambda room, door: [(1, room, door, True)], start=[nameless, "room"], actions=2)
    with pytest.raises(InputError, match="several states print as room"):
        run({"env": table})
    assert not Path("out").exists()
