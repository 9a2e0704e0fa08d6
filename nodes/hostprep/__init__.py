"""Checking and preparing a host before the engine uses it, and cleaning it afterwards."""
