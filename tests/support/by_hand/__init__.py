"""Clusters that other tools built, on hosts that no console knows."""
