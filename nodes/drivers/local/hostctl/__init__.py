"""The part of the local driver that runs as root, in its own process, with only the standard library."""
