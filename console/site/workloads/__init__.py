"""What runs in a cluster, read from its API server in the user's name each time that it is shown."""
