"""The CUDA core: one thread an agent, around the step that `backends.program` compiles."""
