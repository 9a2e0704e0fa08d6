"""Records a release's data and schema: `python -m tests.compatibility.keep`. Never replace an earlier record."""

import gzip
import json
import os
from pathlib import Path

import django

FOLDER = Path(__file__).with_name("releases")


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from console import VERSION
    from console.embedded.servers import ensure_servers
    from tests.contracts.examples import make_examples
    from tests.support.world import World

    folder = FOLDER / VERSION
    folder.mkdir(parents=True)
    with ensure_servers(settings.MOORAGE):
        call_command("migrate", verbosity=0)
        world = World()
        objects = {obj.path[1:]: world.root.get(obj.path) for obj in make_examples(world).values()}
        for name, content in {"objects": objects, "openapi": world.root.get("schema/?format=json")}.items():
            (folder / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(content).encode(), mtime=0))
        call_command("backup", folder / "backup.tar.gz")


if __name__ == "__main__":
    main()
