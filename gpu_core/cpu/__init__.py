"""The CPU core: Numba, with groups of agents in lockstep. It mirrors `gpu_core.cuda` file by file."""
