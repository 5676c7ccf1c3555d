"""State that outlives `reset`, as in a curriculum or a cycle of recorded episodes: finding it, and scoring from it."""
