from .base import ResourceForm
from .fields import GroupsField, LinesField, NamesField, PairsField

__all__ = ["GroupsField", "LinesField", "NamesField", "PairsField", "ResourceForm"]
