"""The CUDA core: one thread an agent. It mirrors `gpu_core.cpu` file by file."""
