"""Where agents train: the CUDA core, the CPU core, and the memory layout that they share."""
