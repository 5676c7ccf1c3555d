"""Writing a results folder: its lock, its finished packs, and its outputs."""
