from .base import ResourceForm
from .groups import GroupsField
from .pairs import LinesField, PairsField

__all__ = ["GroupsField", "LinesField", "PairsField", "ResourceForm"]
