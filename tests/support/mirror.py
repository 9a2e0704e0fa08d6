"""A mirror of the projects' downloads: a folder, and a web server for it on loopback.

Its paths and checksum files are spelt out as the projects publish them, independently of the engine's code.
"""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

KUBERNETES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy")
PLUGINS = ("bridge", "host-local", "loopback", "portmap")


class Mirror:
    def __init__(self, folder):
        self.folder, self.requests = folder, []
        #: The names of files whose downloads are cut off half way.
        self.cut = set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def fill(self, version, architecture, content):
        """`content` gives the bytes of a program, by its name."""
        for name in KUBERNETES:
            path = f"dl.k8s.io/release/v{version}/bin/linux/{architecture}/{name}"
            self._write(f"{path}.sha256", self._write(path, content(name)).encode())

        folder, stem = "github.com/etcd-io/etcd/releases/download/v3.6.5", f"etcd-v3.6.5-linux-{architecture}"
        files = {f"{stem}/{name}": content(name) for name in ("etcdctl", "etcd")} | {f"{stem}/README.md": b""}
        digest = self._write(f"{folder}/{stem}.tar.gz", tar_gz(files))
        with (self.folder / folder / "SHA256SUMS").open("a") as sums:
            sums.write(f"{'0' * 64}  etcd-v3.6.5-darwin-{architecture}.zip\n{digest}  {stem}.tar.gz\n")

        self.publish(
            f"github.com/coredns/coredns/releases/download/v1.12.1/coredns_1.12.1_linux_{architecture}.tgz",
            tar_gz({"coredns": content("coredns")}),
        )
        folder = "github.com/containernetworking/plugins/releases/download/v1.8.0"
        files = {f"./{name}": content(name) for name in PLUGINS} | {"./LICENSE": b""}
        self.publish(f"{folder}/cni-plugins-linux-{architecture}-v1.8.0.tgz", tar_gz(files))

    def publish(self, path, content):
        self._write(f"{path}.sha256", f"{self._write(path, content)}  {path.rpartition('/')[2]}\n".encode())

    def file(self, pattern):
        [path] = self.folder.glob(f"**/{pattern}")
        return path

    def _write(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)
        return hashlib.sha256(content).hexdigest()


def tar_gz(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, mirror, *arguments, **options):
        self.mirror = mirror
        super().__init__(*arguments, **options)

    def copyfile(self, source, target):
        if self.path.rpartition("/")[2] in self.mirror.cut:
            content = source.read()
            source = io.BytesIO(content[: len(content) // 2])
        super().copyfile(source, target)

    def log_request(self, *_):
        self.mirror.requests.append(self.path)

    def log_message(self, *_):
        pass
