from . import credentials, drivers, etcd, nodes, pools, templates

__all__ = ["credentials", "drivers", "etcd", "nodes", "pools", "templates"]
