"""The winner's policy as an MLflow model, which needs NumPy alone and holds no pickle."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import analysis.policy
from analysis import Results
from analysis.policy import Policy
from sweeps.tracking.content import plain_names

MODEL_NAME, LOADER = "policy", "qsweep_policy"
REQUIREMENTS = ["numpy"]


def model_suffixes(results: Results) -> dict[str, str]:
    """By environment, what follows the model's name: nothing, where there is only one. A game has no model."""
    if results.is_game:
        return {}
    return {env: f"-{name}" * (len(results.environments) > 1) for env, name in plain_names(results.summary).items()}


def _example(policy: Policy) -> Any:
    description = policy.description
    if "dimensions" not in description:
        states = description["states"] or range(len(policy.table))
        chosen = [states[at] for at in np.flatnonzero(policy.table >= 0)[:3]]
        return pd.DataFrame(
            {"state": [each["name"] if isinstance(each, dict) else each for each in chosen]},
            dtype=object if None in chosen else None,
        )
    row = [
        each["labels"][0] if each["labels"] else min(max(0, each["low"]), each["high"])
        for each in description["dimensions"]
    ]
    row += (
        [1]
        * description["has_masks"]
        * max([len(description["actions"]), *(at + 1 for at in description["mask_positions"])])
    )
    return np.array([row], object if any(each["labels"] for each in description["dimensions"]) else float)


def _column_type(values: list[Any]) -> Any:
    from mlflow.types.schema import AnyType

    kinds = {type(each) for each in values}
    return "long" if kinds <= {int} else "string" if kinds == {str} else AnyType()


def _signature(policy: Policy) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema, TensorSpec

    description = policy.description
    outputs = Schema([ColSpec(_column_type(description["actions"]), "action")])
    if "dimensions" in description:
        # MLflow refuses an array of any type but the one named, and this one stands for all.
        return ModelSignature(Schema([TensorSpec(np.dtype(object), (-1,))]), outputs)
    return ModelSignature(Schema([ColSpec(_column_type(description["states"] or []), "state")]), outputs)


def rehearse_saving() -> None:
    """The first model that a process saves makes MLflow list every installed package, which can take a second."""
    from mlflow.pyfunc import save_model

    with tempfile.TemporaryDirectory() as scratch:
        save_model(str(Path(scratch, "model")), loader_module=LOADER, pip_requirements=REQUIREMENTS)


def log_model(client: Any, run: Any, name: str, policy: Policy) -> Any:
    """The run's model of that name. One that was cut off half way is replaced."""
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model
    from mlflow.pyfunc import save_model

    for model in client.search_logged_models(
        [run.experiment_id], f"name = '{name}' AND source_run_id = '{run.run_id}'"
    ):
        if model.status == "READY":
            return model
        client.delete_logged_model(model.model_id)
    model = client.create_logged_model(run.experiment_id, name, run.run_id, model_type="policy")
    with tempfile.TemporaryDirectory() as scratch:
        code, data, saved = (Path(scratch, each) for each in (f"{LOADER}.py", "policy.npz", "model"))
        shutil.copy(analysis.policy.__file__, code)
        policy.save(data)
        save_model(
            str(saved),
            loader_module=LOADER,
            data_path=str(data),
            code_paths=[str(code)],
            mlflow_model=Model(model.artifact_location, run.run_id, model_id=model.model_id),
            signature=_signature(policy),
            input_example=_example(policy),
            pip_requirements=REQUIREMENTS,
        )
        client.log_model_artifacts(model.model_id, str(saved))
    client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, 0)])
    return client.finalize_logged_model(model.model_id, "READY")


def remove_models(client: Any, run: Any) -> None:
    """Versions in the registry are left, since they may be in service."""
    while models := client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'"):
        for model in models:
            client.delete_logged_model(model.model_id)


def register_model(client: Any, model: Any, name: str) -> str:
    """Gives the version's URI. A model that is registered already keeps its version."""
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = model.artifact_location
    versions = client.search_model_versions(f"run_id = '{model.source_run_id}'")
    version = next((each for each in versions if (each.name, each.source) == (name, source)), None)
    version = version or client.create_model_version(name, source, model.source_run_id, model_id=model.model_id)
    return f"models:/{name}/{version.version}"
