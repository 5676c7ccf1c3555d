"""Games: tables in which several players act at once, and each has a reward."""
