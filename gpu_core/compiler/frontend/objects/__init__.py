"""This part of the front end translates objects whose attributes, lists and dicts change as they run.

`methods.Methods` is the way in. `refusals` lists all that keeps an object from being compiled, `room` says how much
memory it is given, and `twins` relates that memory to a copy of the object in Python.

| Folder | Has |
| layers | the translator, as one class for each part of the language |
| functions | the translations of the functions and methods that the code may call |
| memory | how lists, dicts and objects are held, within a call and from one call to the next |
"""
