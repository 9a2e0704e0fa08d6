"""People's own calls to a cluster, made by the console in their name."""
