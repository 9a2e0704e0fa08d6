"""Clusters that a cloud runs. Each cloud has its settings, its calls and its plan; the life cycle is shared."""
