from . import credentials, drivers, nodes, pools, templates

__all__ = ["credentials", "drivers", "nodes", "pools", "templates"]
