"""Real SeaweedFS, as an S3 store on loopback."""

import json
import subprocess
from contextlib import suppress

from console.core.programs import conda
from console.environment import Environment

from .s3 import ACCESS_KEY, SECRET_KEY, Store
from .waiting import eventually, free_port

VERSION = "4.18"


def binary():
    folder = Environment.read().cache / "programs" / f"seaweedfs-{VERSION}"
    return conda.install(folder, [f"seaweedfs=={VERSION}"], dependencies=True) / "bin" / "weed"


class SeaweedFS(Store):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    def __enter__(self):
        from botocore.exceptions import BotoCoreError, ClientError

        def takes_a_file():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(BotoCoreError, ClientError):
                return self.client("admin").put_object(Bucket="started", Key="probe", Body=b"x")

        # An administrator's upload would create a missing bucket, so the console's key is not one.
        rights = {"admin": ["Admin"], ACCESS_KEY: ["Read", "Write", "List"]}
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": SECRET_KEY}], "actions": actions}
            for name, actions in rights.items()
        ]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        ports = ("master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc")
        flags = {name: free_port() for name in (*ports, "s3.port.grpc")} | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 200,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port": self.port,
            "s3.port.iceberg": 0,
        }
        command = [binary(), "-logtostderr", "server", *(f"-{name}={value}" for name, value in flags.items())]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log)
        try:
            eventually(takes_a_file, 120, (self.folder / "log").read_text)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
