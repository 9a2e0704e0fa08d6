"""What an administrator reads from hosts to find a fault: journals and support bundles."""
