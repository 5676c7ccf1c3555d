"""Scoring agents again after training: on fresh episodes, in their own copies, or over a longer horizon."""
