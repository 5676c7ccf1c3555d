"""The policy as MLflow loads and serves it. Nothing else imports this module."""

from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException

from .policy import Policy


class ServedPolicy:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def predict(self, model_input: Any) -> np.ndarray:
        try:
            return self.policy.predict(model_input)
        except ValueError as error:
            # The server tells its client the message of no other kind of exception.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> ServedPolicy:
    """MLflow calls this by its name."""
    return ServedPolicy(Policy.read(path))
