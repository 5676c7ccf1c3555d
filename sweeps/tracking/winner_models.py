"""Logging and registering a model for each environment, from the winner that speaks for it."""

from typing import Any

from analysis import Results
from analysis.mlflow_store import SETTING_TAG
from sweeps.tracking.model import log_model, models_of


def log_winners_model(client: Any, run: Any, name: str, results: Results, env: str) -> Any:
    """Give the run's model of that name, which holds the policy of the environment's winner."""
    winner = results.winner(env)
    assert winner
    # A model with no tag is of the sweep's winner, which an earlier release logged for every environment.
    untagged = results.best["setting"] if results.best else None
    for model in models_of(client, run, name):
        if model.tags.get(SETTING_TAG, untagged) != winner["setting"]:
            client.delete_logged_model(model.model_id)
    model = log_model(client, run, name, results.policy(env))
    client.set_logged_model_tags(model.model_id, {SETTING_TAG: winner["setting"]})
    return model
