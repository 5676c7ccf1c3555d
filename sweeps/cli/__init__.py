"""The `qsweep` command: its commands, what it prints, and its exit codes."""

from sweeps.cli.commands import main

__all__ = ["main"]
