"""The learning rules, and the schedules of their parameters."""
