from ..registry import resources as registry  # noqa: F401
from . import namespaces, projects, tenants  # noqa: F401
