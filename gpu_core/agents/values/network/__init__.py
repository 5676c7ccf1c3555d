"""Values that a neural network gives. Each device has its own forward and backward passes."""
