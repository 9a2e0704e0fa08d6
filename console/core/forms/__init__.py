from .base import ResourceForm
from .pairs import GroupsField, LinesField, PairsField

__all__ = ["GroupsField", "LinesField", "PairsField", "ResourceForm"]
