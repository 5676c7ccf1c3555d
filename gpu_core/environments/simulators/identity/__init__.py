"""What a simulator is known by, so that an edited one never reuses old results."""
