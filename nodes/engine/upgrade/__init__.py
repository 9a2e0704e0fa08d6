"""Takes a built cluster to a new version or new settings, by a plan that a person has approved."""
