"""Downloaded drivers: docker-machine plug-ins, run in a sandbox and spoken to directly."""
