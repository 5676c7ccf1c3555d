"""This part of the front end translates objects whose attributes, lists and dicts change as they run."""
