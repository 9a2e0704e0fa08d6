"""The remote command line. It uses only the public API, and imports no Django."""
