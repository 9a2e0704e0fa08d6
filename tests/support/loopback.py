"""Serves a stand-in's WSGI application on loopback."""

import threading

from werkzeug.serving import WSGIRequestHandler, make_server


class _Quiet(WSGIRequestHandler):
    def log(self, *_): ...


class LoopbackService:
    """A context manager. After `stop` its port refuses connections, until `start`."""

    port = 0
    tls = None
    _server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = make_server(
            "127.0.0.1", self.port, self, threaded=True, request_handler=_Quiet, ssl_context=self.tls
        )
        self.port = self._server.port
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._thread.join()
            self._server = None
