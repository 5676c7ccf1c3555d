"""`NormalizeObservation` and `NormalizeReward`, whose running statistics belong to the agent and not to the task."""
