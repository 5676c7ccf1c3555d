"""What counts as a secret, and what is left of a text without it. Every secret here is made up."""

from pathlib import Path

import pytest
import yaml

from analysis.redaction import Secrets, hiding_secrets, withhold, without_password
from analysis.redaction.patterns import secret_spans
from gpu_core import InputError
from gpu_core.validation import show
from sweeps.spec.document import read_document
from sweeps.spec.plan import make_plan
from sweeps.spec.variables import Variables

pytestmark = pytest.mark.quick

SECRET_KEYS = "token secret password passwd api_key apiKey APIKey access_key X-Api-Key client_secret HF_TOKEN db_pass"
ADDRESSES = [
    ("postgresql://me:FAKE1@host/db", "postgresql://me@host/db"),
    ("postgresql://me:FA/KE@1@host:5432/db?user=a@b", "postgresql://me@host:5432/db?user=a@b"),
    ("mysql://me@corp:FA#K?E1@host/db", "mysql://me@corp@host/db"),
    ("postgresql://me:FA KE1@host/db", "postgresql://me@host/db"),
    ("redis://:FAKE1@host", "redis://host"),
    ("postgresql://me@host/db?password=FA/KE1", "postgresql://me@host/db"),
    ("postgresql://host/db?password=FA@KE1&sslmode=require", "postgresql://host/db?sslmode=require"),
    ("s3://ID:FA/KE1@bucket/x?endpoint_override=http://h:9000", "s3://bucket/x?endpoint_override=http://h:9000"),
    ("abfss://box@me.dfs.core.windows.net/x?sv=1&sig=FAKE1%2Fabc", "abfss://box@me.dfs.core.windows.net/x?sv=1"),
    ("https://ghp_FAKE1FAKE1FAKE1@host/x", "https://host/x"),
    ("host=db password=FAKE1", "host=db "),
    ("Server=db;Pwd=FA KE1;Uid=me", "Server=db;Uid=me"),
    ("mssql:///?odbc_connect=UID%3Dme%3BPWD%3DFAKE1", "mssql:///?odbc_connect=UID%3Dme%3B"),
]


def sweep_with(kwargs):
    return {"env": {"python": "feed:Feed", "kwargs": kwargs}}


@pytest.mark.parametrize(("address", "printed"), ADDRESSES)
def test_an_address_loses_its_password_and_nothing_else(address, printed):
    assert without_password(address) == printed
    public, withheld = withhold(sweep_with({"source": address}))
    assert "FA" not in str(public) and "E1" not in str(public)
    assert Variables(withheld).expand(public) == sweep_with({"source": address})
    assert withhold(public) == (public, {})


@pytest.mark.parametrize(
    "kwargs",
    [
        *({key: "FAKE"} for key in SECRET_KEYS.split()),
        {"a": [{"b": {"headers": {"Authorization": "Bearer FAKE"}}}]},
        {"headers": ["Authorization: Bearer FAKE"]},
        {"headers": [("X-Api-Key", "FAKE")]},
        {"credentials": {"word": ["FAKE"]}},
        {"arguments": ["--password", "FAKE"]},
        {"options": '{"password": "FAKE"}'},
        {"dsn": "host=db password='a FAKE' user=me"},
        {"dsn": "me:FAKE@tcp(db:3306)/x"},
        {"dsn": "me/FAKE@db.example.invalid:1521/home"},
        {"dsn": "jdbc:oracle:thin:me/FAKE@//db/home"},
        {"openai_key": "sk-FAKE12345"},
        {"password": 987654},
        {"token": "FAKE-long-1", "copy": "with FAKE-long-1 in it"},
    ],
)
def test_a_typed_secret_is_withheld_and_comes_back_as_it_was(kwargs):
    public, withheld = withhold(sweep_with(kwargs))
    assert "FAKE" not in str(public) and "987654" not in str(public)
    assert Variables(withheld).expand(public) == sweep_with(kwargs)


def test_what_is_no_secret_is_left_as_the_same_object():
    kwargs = {"n_tokens": 5, "key_reward": 1.5, "cost_per_token": 0.5, "use_token": True, "obs_key": "position"}
    kwargs |= {"token_file": "data/Token-1.txt", "token": {"x": 1}, "api_key": "", "tokens": ["X", "O"], "pass": 0}
    kwargs |= {"data": "abfss://box@me.dfs.core.windows.net/x", "url": "http://host:5000/x", "to": "me@example.com"}
    kwargs |= {"prices": "data/prices@2024.csv", "loads": "data/site@north/loads.csv"}
    kwargs |= {"goal": "Collect the token: then go left", "auth": "Bearer ${env:A}", "db": "db://me:${env:B}@h:1/x"}
    sweep = sweep_with(kwargs) | {"parameters": {"secret": [1, 2]}, "baselines": {"token": "rules:token"}}
    assert withhold(sweep)[0] is sweep


def test_a_message_loses_a_secret_that_is_cut_short_or_escaped():
    secrets, long = Secrets(), "FAKE" + "0123456789" * 20 + "FAKE"
    for value in (long, "FAKE\\'1\"", "word"):
        secrets.add(value)
    assert secrets.hide(show({"a": long})) == "{'a': '...'}"
    assert secrets.hide(repr("FAKE\\'1\"") + " word words") == "'***' *** words"
    assert secrets.hide_in_output('{"word": 1}') == '{"word": 1}'


def test_the_stored_text_keeps_its_comments_and_is_plain_yaml():
    Path("s.yaml").write_text(
        "# My feed, é. It was at db://me:FAKEOLD1@host\n"
        "env:\n  python: feed:Feed\n  kwargs:\n"
        "    api_key: &key FAKEKEY111  # FAKEKEY111 ends in May\n"
        "    # password: FAKEOLD2\n"
        "    inner: {again: *key, password: 4321}  # the password was FAKEOLD3\n"
        "    private_key: |\n      FAKELINE1\n      FAKELINE2\n"
        "steps: 500  # few\n",
        encoding="utf-8",
    )
    document = read_document("s.yaml")
    assert "FAKE" not in document.text and "4321" not in document.text
    assert "# My feed, é." in document.text and "ends in May" in document.text and "500  # few" in document.text
    assert yaml.safe_load(document.text) == document.values


@pytest.mark.parametrize("kwargs", ["{<<: {token: FAKEOLD1}, token: FAKEKEY111}", "{token: &FAKEKEY111 }"])
def test_a_secret_that_is_in_the_text_alone_is_not_stored(kwargs):
    Path("s.yaml").write_text(f"env: {{python: 'feed:Feed', kwargs: {kwargs}}}")
    assert "FAKE" not in (read_document("s.yaml").text or "")


@pytest.mark.parametrize(
    ("text", "assignment"),
    [
        ("env: {kwargs: {token: FAKE]}", None),
        ("env:\n  kwargs:\n    password:\n      @FAKE", None),
        ("env: {kwargs: {token: !FAKE x}}", None),
        ("env: {kwargs: {token: !!int FAKE}}", None),
        ("API_KEY=FAKE", None),
        ("env: {id: Taxi-v4, kwargs: 'db://me:FA/KE@host'}", None),
        ("env: {id: Taxi-v4, kwargs: [{token: FAKE}]}", None),
        ("env: Taxi-v4", "env.kwargs.token=!FAKE"),
        ("env: Taxi-v4", "track=db://me:FAKE@host"),
    ],
)
def test_a_refusal_quotes_no_secret(text, assignment):
    Path("s.yaml").write_text(text)
    with pytest.raises(InputError) as refusal, hiding_secrets():
        make_plan("s.yaml", [assignment] if assignment else [])
    assert "FA" not in str(refusal.value) + str(refusal.value.__cause__)


def test_variables_give_numbers_and_parts_of_texts(monkeypatch):
    for name, value in {"N": "300", "A": "1e-1", "NO": "false", "SIDE": "8", "ID": "007", "R": "${env:N}"}.items():
        monkeypatch.setenv(name, value)
    Path("s.yaml").write_text(
        "env: {id: FrozenLake-v1, kwargs: {is_slippery: ${env:NO}, map_name: ${env:SIDE}x${env:SIDE}}}\n"
        "steps: ${env:N}\nparameters: {alpha: [${env:A}, 0.5]}"
    )
    plan = make_plan("s.yaml", ["seeds=${env:SIDE}"])
    assert (plan.sweep.steps, plan.sweep.seeds, plan.settings.columns["alpha"].tolist()) == (300, 8, [0.1, 0.5])
    assert (plan.environments[0].loaded.states, plan.environments[0].solution.optimal_return) == (64, 1)
    assert plan.document.with_references(plan.sweep.written())["steps"] == "${env:N}"
    given = {"kwargs": {"password": "${env:N}", "id": "${env:ID}", "twice": "${env:R}"}}
    assert Variables().expand(given) == {"kwargs": {"password": "300", "id": "007", "twice": "${env:N}"}}


def test_unset_and_misspelt_variables_are_listed_once_each_with_their_lines():
    Path("s.yaml").write_text(
        "env: {id: Taxi-v4, kwargs: {is_rainy: ${env:NOT_SET_1}}}\nsteps: ${env:NOT_SET_2}\nname: ${env:X:-lake}"
    )
    with pytest.raises(InputError) as refusal:
        make_plan("s.yaml")
    heading, first, second, third = str(refusal.value).splitlines()
    assert "3 problems" in heading and "line 3: name has a reference that cannot be read" in third
    assert first == "- line 1: the sweep needs the environment variable NOT_SET_1, which is not set."
    assert second == "- line 2: the sweep needs the environment variable NOT_SET_2, which is not set."


@pytest.mark.parametrize("name", ["KeyMaze", "TokenGame"])
def test_an_error_about_a_class_with_such_a_name_is_left_whole(name):
    assert secret_spans(f"env {name}: observation[0] is nan") == []
    assert secret_spans("env API_KEY: abc123xyz789") == [(13, 25)]


@pytest.mark.parametrize("name", ["STRIPE_KEY", "stripe_key", "stripeKey"])
def test_a_variables_value_is_hidden_after_the_word_env(name):
    text = f"env {name}: abc123xyz789"
    assert [text[start:stop] for start, stop in secret_spans(text)] == ["abc123xyz789"]
