"""Examines hosts, names what is wrong with them, and puts back what something else has undone."""
