"""Snapshots of etcd: taking, proving, scheduling and restoring them."""
