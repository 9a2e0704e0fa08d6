"""Named sets: which objects an apply made, and removing those that its file no longer has."""
