"""This part of the front end translates objects whose attributes, lists and dicts change as they run.

`methods.Methods` is the way in. Its translator adds four layers to the plain one:

| Class | Adds |
| unions.UnionTranslator | values of several kinds, values that are not needed, and Python's types of number |
| lookups.LookupTranslator | subscripts and iteration, for lists and dicts that change |
| attributes.AttributeTranslator | the object's own attributes |
| statements.ObjectTranslator | calls, other objects' attributes, and changes in place |
"""
