"""A console of processes that are started one by one, on a PostgreSQL and a Valkey that none of them owns."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import httpx2 as httpx
import psycopg

from console.embedded import servers
from console.environment import Environment, private_folder

from .console import Console
from .waiting import eventually, free_port

PROCESSES = ("web", "worker", "watch")


class Replicated(Console):
    """Requests go to the first web process. A replica is a process's name and a number."""

    def __init__(self, quiet=False):
        super().__init__(quiet)
        self.outside = replace(Environment.read(), home=private_folder(self.folder / "servers"))
        self.postgres, self.valkey = servers.private_servers(self.outside)
        self.environment |= {
            "DATABASE_URL": self.outside.database_url,
            "REDIS_URL": self.outside.broker_url,
            "MOORAGE_URL": self.url,
            "MOORAGE_REGISTRY_URL": "none",
        }
        self.replicas, self.ports, self._stack = {}, [self.port, free_port()], ExitStack()

    def start(self):
        private_folder(self.outside.run_folder)
        self._stack.enter_context(servers.running([self.postgres, self.valkey]))
        self.password = re.search(r"only now: (\S+)", self.run("setup").stdout)[1]
        for number in (0, 1):
            for process in PROCESSES:
                self.launch((process, number))
        self.until_all_are_up()
        return self

    def stop(self):
        for replica in list(self.replicas):
            self.kill(replica)
        self._stack.close()

    def launch(self, replica):
        process, number = replica
        own = {"MOORAGE_PORT": str(self.ports[number]), "MOORAGE_LOCATION": f"zone-{number}"}
        with self.log.open("a") as log:
            self.replicas[replica] = subprocess.Popen(
                self._command(process), env=self.environment | own, stdout=log, stderr=log, start_new_session=True
            )

    def kill(self, replica):
        process = self.replicas.pop(replica)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def restart_server(self, server, signal_number):
        os.kill(server.child.process.pid, signal_number)
        server.child.finish()
        server.child.start()
        eventually(server.is_up)

    def database(self):
        return psycopg.connect(self.outside.database_url, autocommit=True)

    def states(self):
        """Returns the phase of each replica that the console lists."""
        try:
            listed = self.api.get("controlplanes/").raise_for_status().json()["items"]
        except httpx.HTTPError:
            return {}
        by_pid = {str(process.pid): replica for replica, process in self.replicas.items()}
        return {by_pid.get(item["spec"]["tags"]["pid"]): item["status"]["phase"] for item in listed}

    def leader(self):
        return eventually(
            lambda: next((replica for replica, state in self.states().items() if state == "Leader"), None)
        )

    def until_all_are_up(self):
        eventually(lambda: self.is_ready() and self.states().keys() == self.replicas.keys(), 180, lambda: self.output)
