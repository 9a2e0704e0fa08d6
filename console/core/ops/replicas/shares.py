import hashlib
import uuid
from collections.abc import Sequence


def owner_of(uid: uuid.UUID, names: Sequence[str]) -> str:
    """Choose the watcher of a cluster, by rendezvous hashing of the watchers' names.

    All watchers reach the same answer without coordination. When one joins or leaves, only its own clusters move.
    """
    return max(names, key=lambda name: hashlib.blake2b(uid.bytes + name.encode(), digest_size=8).digest())
