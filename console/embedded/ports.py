"""Finds a port that is taken before anything starts."""

import sys
import time

from console.environment import Environment, StartupError, listen

# The web process of a killed console takes a moment to let go.
PATIENCE_SECONDS = 3
WITHOUT_TLS = "Moorage starts without TLS, which the registry needs. Choose a port with MOORAGE_TLS_PORT."


def check(environment: Environment) -> bool:
    """Says whether TLS can be served. A port that the operator did not ask for never stops a start."""
    bind, tls = environment.bind, environment.tls
    if obstacle := _obstacle(bind, environment.port):
        raise StartupError(f"{obstacle} Choose another with MOORAGE_PORT or MOORAGE_BIND.")
    edge = environment.edge
    if edge.port and edge.port_is_given and (obstacle := _obstacle(edge.bind, edge.port)):
        raise StartupError(f"{obstacle} Choose another with MOORAGE_EDGE_PORT or MOORAGE_EDGE_BIND.")
    obstacle = _obstacle(bind, tls.port) if tls.port else "MOORAGE_PORT leaves no room for the TLS port above it."
    if obstacle and tls.is_required:
        raise StartupError(f"{obstacle} Choose another with MOORAGE_TLS_PORT.")
    if obstacle:
        print(f"moorage: {obstacle} {WITHOUT_TLS}", file=sys.stderr, flush=True)
    return not obstacle


def _obstacle(bind: str, port: int) -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            listen(bind, port).close()
        except OSError as error:
            if time.monotonic() > deadline:
                return str(error.strerror)
            time.sleep(0.1)
        else:
            return ""
