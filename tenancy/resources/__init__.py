from . import namespaces, projects, registry, tenants

__all__ = ["namespaces", "projects", "registry", "tenants"]
