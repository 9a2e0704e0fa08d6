"""Rehearses an upgrade: runs the target's etcd and API server on a snapshot, in a sandbox with no network."""
