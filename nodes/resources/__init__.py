from . import clusters, credentials, drivers, etcd, nodes, pools, templates

__all__ = ["clusters", "credentials", "drivers", "etcd", "nodes", "pools", "templates"]
