"""From a subset of Python to typed scalar code, for CUDA and for the CPU.

The front end is a partial evaluator. It runs a function on values that are Python constants, numbers known only at run
time, or arrays and tuples of those. What is constant, Python works out; the rest becomes instructions (`ir`). Every
call is inlined. `emit` prints the instructions, `library` is written in the subset itself, and `identity` names
the user's code by what it does.
"""
