"""Which console manages a cluster, and how one passes to another."""
