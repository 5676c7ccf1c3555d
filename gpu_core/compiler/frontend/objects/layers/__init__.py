"""The translator of objects is a stack of classes. Each adds a part of the language, and passes the rest down.

From the bottom, which extends the plain translator, to the top:

| Module | Adds |
| unions | values of several kinds, values that are not needed, and Python's types of number |
| lookups | subscripts and iteration, for lists and dicts that change |
| attributes | attributes that change |
| closures | lambdas, nested functions, and variables that may have no value |
| comprehensions | comprehensions whose filter or length is known only at run time |
| patterns | `match` |
| exceptions | `try` |
| unseen | leaving out the branches and loops that only feed what is not needed |
| going_on | going on past a refusal, so that all of them can be listed |
| statements | calls, other objects' attributes, and changes in place |
| data_frames | reads of a constant DataFrame or Series |
| inner | the objects within the subject, and those that it makes |
| placing | putting lists and objects in pools |
| walking | loops over a collection in memory, or over a set |
| sequences | the subscripts, operators and builtins of collections in memory |

`any_order`, `hidden_code` and `walks` are helpers of those layers.
"""
