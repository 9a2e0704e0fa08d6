"""A private Valkey that listens only on a unix socket and keeps nothing on disk."""

import os

import redis

from console.core.programs import conda
from console.environment import Environment

from .children import Child


class Valkey:
    name = "valkey"

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.programs = environment.cache / "programs" / "valkey-9"
        self.log = environment.home / "valkey.log"
        self.child = Child(self.name, self._serve, environment.run_folder)

    def prepare(self) -> None:
        conda.install(self.programs, ["valkey-server 9.*"], dependencies=True)

    def is_up(self) -> bool:
        try:
            with redis.from_url(self.environment.broker_url) as server:
                return bool(server.ping())
        except redis.RedisError:
            return False

    def _serve(self) -> None:
        folder = self.environment.run_folder
        options = ["--port", "0", "--unixsocket", str(folder / "valkey.sock"), "--unixsocketperm", "600"]
        options += ["--save", "", "--dir", str(folder), "--logfile", str(self.log)]
        program = self.programs / "bin" / "valkey-server"
        os.execve(program, [str(program), *options], {})
