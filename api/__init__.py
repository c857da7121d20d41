"""The Python form of each command, one module each."""
