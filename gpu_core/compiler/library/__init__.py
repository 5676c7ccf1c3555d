"""Mathematics, operations on arrays and random draws, written once for both devices, in the compiler's subset.

Every call is inlined, and each function is translated for the types that it is given. A number is therefore annotated
`Any`: it may be a constant, or a run-time value of any type. "The module's float" is the precision of the code that is
being compiled. `np.where` chooses with no branch, and a sum of truth values counts with none.

The instructions that these functions give are hashed into some digests, so a change to them, even to their order, can
make users' folders train again. The names of those that a user may call are hashed too.
"""
