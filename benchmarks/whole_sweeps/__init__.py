"""Five sweeps as people write them: many kernels, each with few agents."""
