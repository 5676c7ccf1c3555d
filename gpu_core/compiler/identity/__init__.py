"""These modules describe the user's code and data, so that an edit is never mistaken for the original."""
