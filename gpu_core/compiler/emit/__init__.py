"""The emitters print instructions as CUDA or LLVM, and load the machine code."""
