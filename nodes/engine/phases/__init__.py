"""The types that the list in `reconciler.py` is made of, and the phases that belong to no feature folder."""
