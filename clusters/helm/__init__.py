"""Runs the real helm program in a sandbox. It gets the chart as a file, and never sees a cluster's credential."""
