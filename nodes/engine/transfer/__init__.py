"""Transferring a cluster between consoles, and deciding which of them owns it."""
