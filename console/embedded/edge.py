"""Holds the port of FabEdge's host API, and starts its process when the first member calls."""

import select
import socket
import sys
import time

from console.environment import Environment

from .children import RESTART_SECONDS, Child, parents_own


class DormantListener:
    """A console with no member pays for one socket. The first caller waits in its queue."""

    def __init__(self, environment: Environment) -> None:
        self.edge = environment.edge
        self.child = Child("edge", self._serve, environment.run_folder)
        self.listening: socket.socket | None = None
        self.has_warned = False

    def tend(self) -> None:
        if not self.edge.port or self.child.is_alive or not (listening := self.listening or self._listen()):
            return
        has_caller = select.select([listening], [], [], 0)[0]
        if has_caller and time.monotonic() - self.child.started_at > RESTART_SECONDS:
            self.child.finish()
            self.child.start()

    def _listen(self) -> socket.socket | None:
        """A port that comes free is picked up."""
        try:
            self.listening = self.edge.listen()
        except OSError as error:
            if not self.has_warned:
                advice = "No FabEdge member can join until it is free, or MOORAGE_EDGE_PORT names another."
                print(f"moorage: {error.strerror} {advice}", file=sys.stderr, flush=True)
            self.has_warned = True
        else:
            parents_own.append(self.listening.fileno())
            self.child.keeps = self.listening.fileno()
        return self.listening

    def _serve(self) -> None:
        from clusters.edge.host import server

        assert self.listening
        server.run(self.listening)
