"""What agents learn in, and how it is loaded from what a user writes under `env`."""
