"""The CUDA core: one thread an agent. It mirrors `gpu_core.backends.cpu` file by file."""
