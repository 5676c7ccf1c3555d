"""Learners, exploration and schedules. Each is written once, in the subset of Python that `compiler` takes."""
