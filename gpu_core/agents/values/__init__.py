"""The kinds of values that an agent learns."""
