"""One agent whose learner runs in plain Python: for debugging a rule, and for checking its compiled code."""
