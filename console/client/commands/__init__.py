"""The commands, which read their arguments and leave the work to the modules above."""
