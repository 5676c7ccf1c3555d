"""Simulator classes that are generated from a seed, compiled, and compared with CPython bit for bit.

`expressions`, `statements` and `syntax` hold the templates, `grammar` fills them in, and `classes` puts a class
together. `playing` runs it in CPython, `comparing` runs its translation, and `shrinking` cuts down one that
fails.
"""
