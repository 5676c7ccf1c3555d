"""Differentiating a function in reverse mode.

`activity` finds the numbers through which the result depends on the inputs. `linearising` has each block work out its
partial derivatives as it runs. `reversing` adds the way back, which multiplies them together.
"""
