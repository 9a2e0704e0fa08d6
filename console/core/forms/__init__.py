from .base import ResourceForm
from .fields import GroupsField, LinesField, PairsField

__all__ = ["GroupsField", "LinesField", "PairsField", "ResourceForm"]
