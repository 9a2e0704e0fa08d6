"""The command's own files, which only their owner may read."""

import json
import os
from pathlib import Path
from typing import Any

from .errors import Misuse


def config_path() -> Path:
    if given := variable("MOORAGE_CONFIG"):
        return Path(given).expanduser()
    return Path(variable("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "moorage" / "contexts.json"  # noqa: PTH111


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def read_json(path: Path) -> dict[str, Any]:
    """A missing file is an empty one."""
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig").strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Misuse(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise damaged(path, f"It is not JSON in UTF-8: {error}.") from None
    if not isinstance(data, dict):
        raise damaged(path, "It holds no object.")
    return data


def damaged(path: Path, cause: str) -> Misuse:
    return Misuse(f"{path} is damaged. {cause} Repair it, or remove it and log in again.")


def write_private(path: Path, content: bytes) -> None:
    """Replaces a file in one step, so that nobody reads half of it, and an earlier file's mode is not kept."""
    import tempfile

    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(content)
            return
        path = path.resolve()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".moorage-") as folder:
            draft = Path(folder) / "draft"
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise Misuse(f"Cannot write {path}: {error.strerror}.") from None


def write_json(path: Path, data: dict[str, Any]) -> None:
    write_private(path, json.dumps(data, indent=2).encode() + b"\n")
