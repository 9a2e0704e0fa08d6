"""Real nginx, with the configuration that the project ships."""

import subprocess
from contextlib import contextmanager

from console.core.programs import conda
from console.environment import SOURCE_ROOT, Environment

from .waiting import eventually

TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def binary():
    folder = conda.install(Environment.read().cache / "programs" / "nginx-1", ["nginx 1.*"], dependencies=True)
    return next(folder.glob("*bin/nginx"))


@contextmanager
def serving(folder, port, console_port, pair):
    site = (SOURCE_ROOT / "deploy/nginx.conf").read_text()
    for shipped, own in {":8000": f":{console_port}", " 443": f" 127.0.0.1:{port}", "/etc/ssl/moorage": folder}.items():
        site = site.replace(shipped, str(own))
    paths = "".join(f"{name}_temp_path {folder / name};" for name in TEMPORARY)
    main = f"daemon off; master_process off; user root; pid {folder}/pid; events {{}}"
    top = f"{main} http {{ access_log off; {paths}\n{site} }}"
    for name, text in {"nginx.conf": top, "chain.pem": pair.certificate, "key.pem": pair.key}.items():
        (folder / name).write_text(text)
    with subprocess.Popen([binary(), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]) as process:
        try:
            eventually(lambda: (folder / "pid").exists() or process.poll())
            yield
        finally:
            process.kill()
