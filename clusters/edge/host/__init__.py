"""FabEdge's host API, on a TLS listener of its own."""
