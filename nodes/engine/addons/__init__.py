"""Charts and manifests that a cluster is to have."""
