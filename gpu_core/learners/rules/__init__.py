"""The built-in learners. Section numbers are Sutton and Barto's (2018).

A class with a `name`, in any file here, is an `algorithm`. After the end of an episode the next state's Q is 0, so no
rule needs to test `terminated`. `fma(a, b, c)` is a × b + c, rounded once.
"""
