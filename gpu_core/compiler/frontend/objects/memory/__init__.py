"""These modules hold a simulator's lists, dicts and objects, within a call and from one call to the next."""
