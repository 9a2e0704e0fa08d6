"""The encrypted links of a built cluster. They are kept by its EdgeCluster's run, apart from the engine's pass."""
