"""Applies manifests, a cluster.yml or a kubeconfig, all or nothing, and exports objects as manifests."""
