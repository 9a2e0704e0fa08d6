"""Checks that the console's ports are free before anything starts."""

import sys
import time

from console.environment import Environment, StartupError, listen

# The web process of a killed console takes a moment to release its ports.
GRACE_SECONDS = 3
WITHOUT_TLS = "Moorage starts without TLS, which the registry needs. Choose a port with MOORAGE_TLS_PORT."


def check(environment: Environment) -> bool:
    """Return whether TLS can be served. Raises StartupError only for a port that the console needs or was given."""
    bind, tls = environment.bind, environment.tls
    if problem := _listen_error(bind, environment.port):
        raise StartupError(f"{problem} Choose another with MOORAGE_PORT or MOORAGE_BIND.")
    edge = environment.edge
    if edge.port and edge.port_is_given and (problem := _listen_error(edge.bind, edge.port)):
        raise StartupError(f"{problem} Choose another with MOORAGE_EDGE_PORT or MOORAGE_EDGE_BIND.")
    problem = _listen_error(bind, tls.port) if tls.port else "MOORAGE_PORT leaves no room for the TLS port above it."
    if problem and tls.is_required:
        raise StartupError(f"{problem} Choose another with MOORAGE_TLS_PORT.")
    if problem:
        print(f"moorage: {problem} {WITHOUT_TLS}", file=sys.stderr, flush=True)
    return not problem


def _listen_error(bind: str, port: int) -> str:
    deadline = time.monotonic() + GRACE_SECONDS
    while True:
        try:
            listen(bind, port).close()
        except OSError as error:
            if time.monotonic() > deadline:
                return str(error.strerror)
            time.sleep(0.1)
        else:
            return ""
