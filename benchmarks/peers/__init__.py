"""Q-learning as people write it without qsweep. None of these keeps curves or scores its policy."""
