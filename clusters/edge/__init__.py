"""Links between clusters: who connects to whom, and FabEdge's host API."""
