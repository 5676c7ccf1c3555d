"""Holding compiled code to the class that it was made from: before training, and in the audit after it."""
