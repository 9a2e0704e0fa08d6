from .base import ResourceForm
from .pairs import PairsField

__all__ = ["PairsField", "ResourceForm"]
