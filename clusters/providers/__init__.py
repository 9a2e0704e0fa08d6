"""The providers of clusters that Moorage does not build itself. The interface is in `clusters.models.providers`."""
