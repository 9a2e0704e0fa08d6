"""Pools that look after themselves. The rules are pure, in ../pool_policy.py, repair.py and fit.py."""
