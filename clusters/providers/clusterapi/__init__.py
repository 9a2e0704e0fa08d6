"""Clusters that Cluster API builds, on a management cluster that Moorage knows."""
