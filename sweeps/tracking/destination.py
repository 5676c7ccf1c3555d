"""Where a sweep's runs go: the store, the experiment, and any run of the user's that they nest under."""

import os
import re
import sys
from dataclasses import dataclass, replace

from analysis.mlflow_store import absolute_uri, store_uri
from sweeps.paths import results_root


@dataclass(frozen=True)
class Destination:
    uri: str
    experiment_id: str | None = None  # which goes before the name, as mlflow.set_experiment does
    experiment_name: str | None = None
    outer_run: str | None = None
    registered_model: str | None = None  # the name under which the winner's policy is to be registered


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def is_database(uri: str) -> bool:
    return uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))


def resolve_uri(given: str | None) -> str:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or store_uri(results_root())
    is_folder = uri.startswith("file:") or not ("://" in uri or uri.startswith(("databricks", "arn:")))
    if is_folder and not os.environ.get("MLFLOW_ALLOW_FILE_STORE"):
        from gpu_core.validation import refusal  # here, so that tracking can start before NumPy is imported

        raise refusal(
            "the tracking URI", uri, "a server or a database, such as http://host:5000 or sqlite:///mlflow.db"
        )
    return absolute_uri(uri)


def choose_destination(given: str | None, registered_model: str | None = None) -> Destination:
    if registered_model is not None and not re.fullmatch(r"\w[^/:%\\]{0,180}", registered_model):
        from gpu_core.validation import refusal

        raise refusal("the model's name", registered_model, "a short name without /, \\, : or %")
    return replace(_programs_destination(given), registered_model=registered_model)


def _programs_destination(given: str | None) -> Destination:
    """Find it from the URI given, MLflow's environment variables, and what the calling program has told MLflow."""
    experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID") or None
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or None
    mlflow = sys.modules.get("mlflow")  # a program that has not imported it has no active run
    active = mlflow.active_run() if mlflow else None
    if not mlflow or not (active or experiment_id):
        return Destination(resolve_uri(given), experiment_id, name)
    # The program's ids mean something only in the store that the program uses.
    own = mlflow.get_tracking_uri()
    if given and resolve_uri(given) != absolute_uri(own):
        return Destination(resolve_uri(given), None, name)
    if active:
        return Destination(resolve_uri(own), active.info.experiment_id, name, active.info.run_id)
    return Destination(resolve_uri(own), experiment_id, name)
