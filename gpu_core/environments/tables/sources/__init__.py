"""What a table is read from: arrays, files, functions, maps, an environment's `P`, and those that are built in."""
