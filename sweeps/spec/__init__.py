"""The sweep file: reading it, checking it, and the space of settings that it describes."""
