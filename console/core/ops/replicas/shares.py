"""Which watcher follows which cluster. All reach the same answer from the same list of names, with no talk."""

import hashlib
import uuid
from collections.abc import Sequence


def owner_of(uid: uuid.UUID, names: Sequence[str]) -> str:
    """Rendezvous hashing: when one comes or goes, only its own share moves."""
    return max(names, key=lambda name: hashlib.blake2b(uid.bytes + name.encode(), digest_size=8).digest())
