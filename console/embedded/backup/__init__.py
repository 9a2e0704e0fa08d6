"""A backup of the console itself: one file with its database, its keys, its snapshots and its registry."""
