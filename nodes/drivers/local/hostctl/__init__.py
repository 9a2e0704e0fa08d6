"""The part of the local driver that runs as root, in a process of its own, on the standard library alone."""
