"""The CPU core: Numba, with groups of agents in lockstep."""
