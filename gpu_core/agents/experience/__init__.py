"""The kinds of experience: which transitions an agent learns from, and when."""
