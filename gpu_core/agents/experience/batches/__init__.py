"""Tables that learn from a batch of transitions at each step: from several environments, from replay, or both."""
