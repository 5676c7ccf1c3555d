"""The CPU core: Numba, with groups of agents in lockstep. It mirrors `gpu_core.backends.cuda` file by file."""
