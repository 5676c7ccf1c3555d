"""Tables from CSV and .npz files."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from gpu_core import InputError, load_environment, solve, table_from_arrays, train
from gpu_core.environments.tables.sources import csv_file

pytestmark = pytest.mark.quick

HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + "0,a,0,0.5,5\n0,a,1,0.5,5\n0,b,1,1,1200.5\n1,a,1,1,-1\n"


def table_of(text, encoding="utf-8", **env):
    Path("table.csv").write_bytes(text.encode(encoding))
    return load_environment({"file": "table.csv", **env})


def discounted_values(table):
    return solve(table, eval_gamma=0.95).values.tolist()


def test_an_action_with_no_rows_is_illegal():
    table = table_of(CLEAN.replace("1200.5", "10"))
    assert discounted_values(table) == pytest.approx([-8.571429, -20], abs=1e-5)
    learned = train(table, {"epsilon": 1}, seeds=1, steps=500, eval_gamma=0.95, q_tables=True)
    assert np.isinf(learned.q[0, 0]).tolist() == [[False, False], [False, True]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",a,", ",e\u0301,", 1).replace(",a,", ",\xe9,"), "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1200,5", "1.200,50 €"), "cp1252"),
        ('"Größen, by state\nand action",,\n\n' + CLEAN.replace("\n", "\n,,,,\n\n"), "cp1252"),
        (CLEAN.replace(HEADER, " State ,ACTION,Next State,Probability,Reward ($)\n").replace(",a", ", a "), "utf-8"),
        (CLEAN.replace(HEADER, "idstatefrom,idaction,idstateto,probability,reward\n"), "utf-8"),
        (CLEAN.replace("0.5,5\n0,a", "50%,5\n0.0,a").replace("0.5,5", "1/2,5").replace("-1", "(1)"), "utf-8"),
        (CLEAN.replace("1200.5", '"$1,200.50"').replace("-1", "−1"), "utf-8"),
        (HEADER + "2,a,2,1,-1\n1,a,1,.5,5\n# note\n1,a,2,.5,5\n1,b,2,1,1200.5", "utf-8"),
        (
            ",reward,state,next_state,action,probability,done\n0,5,x,x,a,.5,FALSE\n1,5,x,y,a,.5\n2,1200.5,x,y,b,1,0\n3,-1,y,y,a,1,",
            "utf-8",
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_table(text, encoding, monkeypatch):
    clean = table_of(CLEAN).digest
    assert table_of(text, encoding).digest == clean
    monkeypatch.setattr(csv_file, "ROWS_PER_BATCH", 2)
    assert table_of(text, encoding).digest == clean


def test_a_point_separates_thousands_where_another_column_has_decimal_commas():
    assert table_of(HEADER.replace(",", ";") + "0;a;1;0,5;1.200\n0;a;1;0,5;3.000").reward.tolist() == [1200, 3000]


def test_terminal_states_costs_and_starts():
    text = (
        "state,action,next_state,probability,reward,terminated\non,go,off,1,2,no\noff,go,end,1,3,no\non,quit,,1,9,yes"
    )
    assert solve(table_of(text)).optimal_return == 9
    assert solve(table_of(text, kwargs={"costs": True})).optimal_return == -5
    assert solve(table_of(text, start=False)).optimal_return == 3
    assert solve(table_of(text, start={"on": 0.5, "off": 0.5})).optimal_return == 6
    with pytest.raises(InputError, match="state end, which has no actions"):
        table_of(text, start="end")


def test_names_that_look_like_numbers_stay_as_written():
    assert table_of(HEADER + '"0,0",a,"0,1",1,1\n"0,1",a,"1,0",1,1').state_names == ("0,0", "0,1", "1,0")
    table = table_of(HEADER + "0.00,a,0.50,1,1\n0.50,a,1.00,1,1", start=0.5)
    assert table.state_names == ("0.00", "0.50", "1.00") and table.start.tolist() == [0, 1, 0]


@pytest.mark.parametrize("state", ["d", ".3f", ".18e"])
@pytest.mark.parametrize("next_state", ["d", ".1f", ".3f", ".4f", ".1e"])
def test_ids_are_the_same_in_any_number_format(state, next_state):
    rows = [f"{before:{state}},0,{after:{next_state}},1,{before}\n" for before, after in ((2, 10), (1, 2), (10, 1))]
    table = table_of(HEADER + "".join(rows))
    assert table.state_names == ("1", "2", "10") and table.start.tolist() == [1, 0, 0]


@pytest.mark.parametrize("names", [("1,1", "1,10", "2,1"), ("1", "1,000", "2,000"), ("1.1", "1.10", "1e5")])
def test_names_in_one_column_stay_apart_though_equal_as_decimals(names):
    first, second, third = (f'"{name}"' for name in names)
    rows = f"{first},a,{second},1,1\n{second},a,{third},1,1\n{third},a,{first},1,1"
    assert table_of(HEADER + rows).state_names == names


def test_other_columns_are_ignored():
    text = HEADER.replace("\n", ",total,note,is_terminated,checked\n") + "a,go,b,1,0,1,,no,x\nb,sell,a,1,5,1,why,yes,"
    assert solve(table_of(text)).optimal_return == 5
    assert table_of(HEADER.replace("\n", ",total,note\n") + "a,go,b,1,0,1,").states == 2


def test_an_absorbing_state_is_terminal_only_if_it_pays_nothing():
    assert table_of(HEADER + "0,a,1,1,1\n1,a,1,1,0").can_end
    paying = table_of(HEADER + "0,a,1,1,0\n1,a,1,1,1")
    assert discounted_values(paying) == pytest.approx([19, 20], abs=1e-5)
    with pytest.raises(InputError, match=r"never ends.*time_limit, eval_horizon, or eval_gamma"):
        solve(paying)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "title\n" + HEADER + "\ns,a,s,0.7,0\ns,a,t,0.2,0\ns,a,u,0.2,0",
            "line 4: state s, action a: probabilities sum to 1.1",
        ),
        (HEADER + "0,a,0,1.5,0\n0,a,1,-0.5,0", "line 2: state 0, action a: probability is 1.5"),
        (CLEAN + "2,a,1,1,lots", "line 6: reward is 'lots', but must be a number"),
        (CLEAN + "2,a,1,1,", "line 6: reward is empty"),
        (CLEAN + "2,a,1,1,inf", "line 6: state 2, action a: reward is inf"),
        (CLEAN + "2,,1,1,0", "line 6: action is empty"),
        (CLEAN + "2,a,1,1,0,5", "line 6: more cells than the header"),
        (HEADER + "0,a,0,1,0,5", "line 2: more cells than the header"),
        (HEADER + "low,a,Low,1,0", "line 2: next_state is 'Low', which differs from 'low' only in letter case"),
        (HEADER.replace(",", ";") + "0;a;1;1;1.234", "line 2: reward is '1.234', which could be thousands or decimals"),
        (HEADER.replace(",", ";") + "0;a;1;1;1.200", "line 2: reward is '1.200', which could be thousands or decimals"),
        (HEADER + '0,a,1,1,"1,234"', "could be thousands or decimals"),
        (HEADER.replace("\n", ",terminted\n") + "0,a,0,1,0,1", "Did you mean terminated"),
        (HEADER.replace("\n", ",done\n") + "0,a,0,1,0,maybe", "line 2: terminated is 'maybe'"),
        (HEADER.replace("\n", ",game over\n") + "0,a,1,1,0,0\n1,a,0,1,5,1", "'game over' holds only true and false"),
        (HEADER + "0,a,00,1,0", "line 2: next_state is '00', which differs from '0' only in how the number is written"),
        (HEADER + "s,a,1,1,0\n1,a,1.0,1,0", "line 3: next_state is '1.0', which differs from '1'"),
        (HEADER + "0,a,1.50,1,0\n1.5,a,0,1,0", "line 2: next_state is '1.50', which differs from '1.5'"),
        (HEADER + '0,a,"1,000",1,0\n1000,a,0,1,0', "line 2: next_state is '1,000', which differs from '1000'"),
        (CLEAN.replace("probability", "p"), "line 1: no column probability"),
        (
            HEADER.replace("\n", ",note\n") + '0,a,1,1,0,"why\n1,a,2,1,5,\n',
            "line 2: a quote is opened and never closed",
        ),
        (HEADER, "no rows"),
        ("", "no column state"),
        (HEADER + "".join(f"0,{action},0,1,1\n" for action in range(257)), "257 actions or more, but the limit is 256"),
    ],
)
def test_an_error_names_the_line(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        table_of(text)


P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3], np.float32)
R = np.array([[0, 0], [0, 1], [4, 2]])  # pymdptoolbox's forest


def from_npz(kwargs=None, **arrays):
    np.savez("table.npz", **arrays)
    return load_environment({"file": "table.npz", "kwargs": kwargs})


def test_every_layout_gives_one_table():
    pairs = {"s_indices": [0, 0, 1, 1, 2, 2], "a_indices": [0, 1] * 3}
    by_state, by_entry = P.transpose(1, 0, 2), np.repeat(R.T[:, :, None], 3, axis=2)
    tables = [
        from_npz(P=P, R=R),
        from_npz(P=P, R=by_entry, beta=0.9),
        from_npz(Q=by_state, R=R, deterministic=0, finite_horizon=0),
        from_npz({"costs": True}, P=P, R=-R),
        from_npz(Q=by_state.reshape(6, 3), R=R.ravel(), **pairs),
        table_from_arrays([sparse.csr_matrix(each) for each in P], [sparse.csr_matrix(each) for each in by_entry]),
        table_from_arrays(sparse.csr_array(by_state.reshape(6, 3)), R.ravel(), **pairs),
    ]
    assert len({table.digest for table in tables}) == 1
    assert solve(tables[0], eval_gamma=0.9).values == pytest.approx([26.244, 29.484, 33.484], abs=1e-4)


def test_as_many_states_as_actions_needs_a_layout_and_minus_infinity_is_illegal():
    arrays = {"Q": [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]], "R": [[5, 10], [-1, -np.inf]]}
    with pytest.raises(InputError, match=r"layout.*ASS.*SAS"):
        from_npz(**arrays)
    assert discounted_values(from_npz({"layout": "SAS"}, **arrays)) == pytest.approx([-8.571429, -20], abs=1e-5)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"P": np.array([{}], object), "R": R}, "never unpickled"),
        ({"P": P, "R": R, "terminal": [0, 0, 1]}, "array terminal would be ignored"),
        ({"P": P, "R": R, "start": ["a", "b", "c"]}, "a state from 0 to 2"),
        ({"P": P}, "needs arrays named P and R"),
        ({"P": P, "R": R.T}, "R has shape (2, 3)"),
        ({"P": P[0], "R": R}, "P has shape (3, 3)"),
        ({"P": P * [1, 1, 0.5], "R": R}, "state 1, action 0: probabilities sum to 0.55"),
        ({"P": P * [[[1]], [[0]]], "R": R}, "state 0, action 1: probabilities sum to 0"),
    ],
)
def test_bad_arrays(arrays, message):
    with pytest.raises(InputError, match=re.escape(message)):
        from_npz(**arrays)


def test_a_long_sparse_chain_needs_no_square_array(device):
    count = 50_000
    forward = sparse.eye_array(count, k=1, format="lil")
    forward[-1, -1] = 1
    rewards = np.zeros((count, 2))
    rewards[:-1, 0] = 1
    table = table_from_arrays([forward, sparse.eye_array(count)], rewards, time_limit=20)
    assert solve(table).optimal_return == 20
    assert train(table, seeds=2, steps=5000, eval_points=1, device=device).greedy_return.tolist() == [[20, 20]]


MODELS = "idstatefrom,idaction,idstateto,idoutcome,probability,reward\n" + "".join(
    f"0,{action},0,{model},1,{reward}\n"
    for action, rewards in enumerate([(1, 3, 2), (2, 0, 1)])
    for model, reward in enumerate(rewards)
)


@pytest.mark.parametrize("text", [MODELS, re.sub(r".*,2,1,\d\n", "", MODELS)])
def test_a_file_of_several_models_names_their_column(text):
    with pytest.raises(
        InputError, match=re.escape("column 'idoutcome'. Pick one with kwargs: {where: {idoutcome: 0}}")
    ):
        table_of(text)


def test_where_picks_one_model():
    tables = [table_of(MODELS, kwargs={"where": {"idoutcome": model}}) for model in (0, 1.0, "2")]
    assert [solve(each, eval_gamma=0.9).optimal_return for each in tables] == pytest.approx([20, 30, 20])
    for where, message in (({"idoutcome": 3}, "Allowed: 0, 1, 2"), ({"outcome": 1}, "Did you mean idoutcome")):
        with pytest.raises(InputError, match=message):
            table_of(MODELS, kwargs={"where": where})


def test_a_row_of_zeros_is_told_how_to_mark_an_illegal_action():
    arrays = {"P": [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], "R": [[5, 10], [-1, 0]]}
    with pytest.raises(InputError, match=r"sum to 0, not 1.*illegal.*-inf in R"):
        from_npz({"layout": "ASS"}, **arrays)
    marked = from_npz({"layout": "ASS"}, P=arrays["P"], R=[[5, 10], [-1, -np.inf]])
    assert discounted_values(marked)[0] == pytest.approx(-8.571, abs=1e-3)


def test_text_with_nuls_is_told_to_be_saved_as_utf_8():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        table_of(CLEAN, "utf-16-le")
