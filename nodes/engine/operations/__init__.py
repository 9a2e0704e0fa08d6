"""Patch runs, reboots and key rotations. Each is a plan of steps that waits for approval, and resumes after a crash."""
