"""Games on both cores: one thread plays all the players of a game."""
