"""The console's own running processes: their registration, their metrics, and their page and API."""
