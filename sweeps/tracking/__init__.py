"""MLflow, as a view of the results folder. Only the driver writes to it."""
