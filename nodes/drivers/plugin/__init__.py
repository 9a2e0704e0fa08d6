"""Downloaded drivers: docker-machine plug-ins, which run in a sandbox and are called over Go's net/rpc."""
