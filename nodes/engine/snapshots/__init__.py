"""Snapshots of etcd: taking, verifying, scheduling and restoring them."""
