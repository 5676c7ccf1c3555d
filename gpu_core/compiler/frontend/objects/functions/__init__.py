"""These modules translate the functions and methods that a simulator may call, and its writes into arrays."""
