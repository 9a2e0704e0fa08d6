from .base import ResourceForm
from .pairs import LinesField, PairsField

__all__ = ["LinesField", "PairsField", "ResourceForm"]
