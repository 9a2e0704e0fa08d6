"""The IPsec tunnels of a built cluster. Its EdgeCluster's reconciler manages them, outside the engine's phases."""
