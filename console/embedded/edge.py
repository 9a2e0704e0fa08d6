"""Holds the port of FabEdge's host API, and starts the edge process when the first member connects."""

import select
import socket
import sys
import time

from console.environment import Environment

from .children import RESTART_SECONDS, Child, parent_descriptors


class OnDemandListener:
    """A console without members needs only this socket. The first connection waits in its backlog."""

    def __init__(self, environment: Environment) -> None:
        self.edge = environment.edge
        self.child = Child("edge", self._serve, environment.run_folder)
        self.listening: socket.socket | None = None
        self.has_warned = False

    def poll(self) -> None:
        if not self.edge.port or self.child.is_alive:
            return
        listening = self.listening or self._listen()
        if not listening:
            return
        has_connection = select.select([listening], [], [], 0)[0]
        if has_connection and time.monotonic() - self.child.started_at > RESTART_SECONDS:
            self.child.finish()
            self.child.start()

    def _listen(self) -> socket.socket | None:
        """Try to open the port. This is repeated, so a port that becomes free is picked up."""
        try:
            self.listening = self.edge.listen()
        except OSError as error:
            if not self.has_warned:
                advice = "No FabEdge member can join until it is free, or MOORAGE_EDGE_PORT names another."
                print(f"moorage: {error.strerror} {advice}", file=sys.stderr, flush=True)
            self.has_warned = True
        else:
            parent_descriptors.append(self.listening.fileno())
            self.child.kept_descriptor = self.listening.fileno()
        return self.listening

    def _serve(self) -> None:
        from clusters.edge.host import server

        assert self.listening
        server.run(self.listening)
