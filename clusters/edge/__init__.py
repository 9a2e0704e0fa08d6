"""The mesh: IPsec tunnels between a tenant's clusters, and the host API through which FabEdge clusters join it."""
