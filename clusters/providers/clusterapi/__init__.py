"""Clusters that Cluster API builds, on a management cluster that is one of the tenant's own."""
