from .certificates import Authority, Certificate
from .clusters import EdgeCluster
from .communities import Community

__all__ = ["Authority", "Certificate", "Community", "EdgeCluster"]
