"""The winner's policy as an MLflow model, which needs NumPy alone and holds no pickle."""

import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

import analysis.policy
from analysis import Results
from analysis.policy import Policy
from analysis.winners import scores_in
from sweeps.tracking.content import plain_names
from sweeps.tracking.signature import example_for, signature_of

MODEL_NAME = "policy"
PACKAGE = "qsweep_policy"
REQUIREMENTS = ["numpy"]


def _has_policy(results: Results, env: str) -> bool:
    """Say whether the environment's winner has a policy to deploy."""
    winner = results.winner(env)
    if winner is None:
        return False
    # A folder from before policies were saved still has an action for each state, in its winner's Q-tables.
    return "policy" in scores_in(winner, env) or results.declared.environments[env].policy == "actions"


def model_suffixes(results: Results) -> dict[str, str]:
    """Return what follows the model's name, for each environment that has a model: nothing, if it is the only one."""
    suffixes = {}
    for env, name in plain_names(results.summary).items():
        if _has_policy(results, env):
            suffixes[env] = f"-{name}" if len(results.environments) > 1 else ""
    return suffixes


def _copy_code(folder: Path) -> Path:
    """Returns the model's package. It is named for its source, so that one process can load models of two releases."""
    sources = sorted(Path(analysis.policy.__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    package = folder / f"{PACKAGE}_{digest[:8]}"
    package.mkdir()
    for source in sources:
        shutil.copy(source, package)
    return package


def save_policy_model(path: Path, policy: Policy, metadata: Any = None) -> None:
    """Write the policy as a model in a folder. `metadata` is MLflow's `Model`, which says where it is logged."""
    from mlflow.pyfunc import save_model

    with tempfile.TemporaryDirectory() as scratch:
        package = _copy_code(Path(scratch))
        data = Path(scratch, "policy.npz")
        policy.save(data)
        save_model(
            str(path),
            loader_module=f"{package.name}.served",
            data_path=str(data),
            code_paths=[str(package)],
            mlflow_model=metadata,
            signature=signature_of(policy),
            input_example=example_for(policy),
            pip_requirements=REQUIREMENTS,
        )


def models_of(client: Any, run: Any, name: str | None = None) -> list[Any]:
    """Return the run's models, or those of one name. Databricks cannot filter by the run, so that is done here."""
    query = name and f"name = '{name}'"
    page = client.search_logged_models([run.experiment_id], query)
    models = list(page)
    while page.token:
        page = client.search_logged_models([run.experiment_id], query, page_token=page.token)
        models += page
    return [model for model in models if model.source_run_id == run.run_id]


def log_model(client: Any, run: Any, name: str, policy: Policy) -> Any:
    """Return the run's model of that name, which is logged if it is missing or was cut off half way."""
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    for model in models_of(client, run, name):
        if model.status == "READY":
            return model
        client.delete_logged_model(model.model_id)
    model = client.create_logged_model(run.experiment_id, name, run.run_id, model_type="policy")
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "model")
        save_policy_model(saved, policy, Model(model.artifact_location, run.run_id, model_id=model.model_id))
        client.log_model_artifacts(model.model_id, str(saved))
    client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, 0)])
    return client.finalize_logged_model(model.model_id, "READY")


def remove_models(client: Any, run: Any) -> None:
    """Delete the run's models. Versions in the registry are left, since they may be in service."""
    for model in models_of(client, run):
        client.delete_logged_model(model.model_id)


def _versions_of(client: Any, name: str) -> list[Any]:
    """Return a registered model's versions. Unity Catalog can search by nothing but the name."""
    quote = '"' if "'" in name else "'"
    query = f"name = {quote}{name}{quote}"
    page = client.search_model_versions(query)
    versions = list(page)
    while page.token:
        page = client.search_model_versions(query, page_token=page.token)
        versions += page
    return versions


def register_model(client: Any, model: Any, name: str) -> str:
    """Gives the version's URI. A model that is registered already keeps its version."""
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    source = model.artifact_location
    version = next((known for known in _versions_of(client, name) if known.source == source), None)
    if version is None:
        version = client.create_model_version(name, source, model.source_run_id, model_id=model.model_id)
    return f"models:/{name}/{version.version}"
