"""Operating a running etcd: reading its members, changing them, and defragmenting."""
