"""Installing the load balancers, and monitoring which of them holds the virtual address."""
