"""The front end turns a Python function into instructions. `translator.translate` is the way in.

From the top layer down:

| Files | Job |
| translator, loops | statements |
| expressions | the syntax of expressions |
| operations | what operators, attributes, subscripts and iteration do to values |
| calls, functions/, folding, splice | calls: inlined, translated directly, worked out by Python, or copied in |
| evaluator | the calls under way, and how to undo a trial |
| joins | the variables where paths meet |
| indexing, arrays, arithmetic | instructions for arrays and for numbers |
| builder | blocks, buffers and checks |
| values | what an expression can stand for |

`objects` extends the translator to an object whose attributes, lists and dicts change.

A client adds what is its own in three ways: `access.CustomArray` is an array that is indexed, read and written in its
own way, `Module.intrinsics` are functions that the client translates, and `Module.advice` words the refusals.
"""
