"""A running etcd: how it is, who joins and leaves it, and its upkeep."""
