"""A bundle as text: a line that names the format, and then its JSON, compressed and encrypted, in base64."""

import base64
import json
import secrets
import unicodedata
import zlib
from typing import Any

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from console.core.values.problems import Invalid, Problem

FORMAT_PREFIX = "moorage-bundle/"
FORMAT = "moorage-bundle/1"
SALT_BYTES = 16


def encrypt(document: str, passphrase: str) -> str:
    salt = secrets.token_bytes(SALT_BYTES)
    cipher = Cobblestone256Encryptor(_key(passphrase, salt), FORMAT.encode())
    encrypted = salt + cipher.update(zlib.compress(document.encode())) + cipher.finalize()
    return f"{FORMAT}\n{base64.encodebytes(encrypted).decode()}"


def decrypt(text: str, passphrase: str) -> Any:
    """Return the parsed bundle. Raises Invalid if the text or the passphrase is wrong."""
    first, *lines = text.removeprefix("\ufeff").split() or [""]
    if first != FORMAT:
        is_newer = first.startswith(FORMAT_PREFIX)
        raise Invalid(Problem("bundle", "A newer Moorage made this bundle." if is_newer else "This is not a bundle."))
    try:
        encrypted = base64.b64decode("".join(lines), validate=True)
    except ValueError:
        raise Invalid(Problem("bundle", "The bundle is cut short or altered.")) from None
    cipher = Cobblestone256Decryptor(_key(passphrase, encrypted[:SALT_BYTES]), FORMAT.encode())
    try:
        return json.loads(zlib.decompress(cipher.update(encrypted[SALT_BYTES:]) + cipher.finalize()))
    except InvalidTag:
        message = "The passphrase is wrong, or the bundle is cut short or altered."
        raise Invalid(Problem("passphrase", message)) from None


def _key(passphrase: str, salt: bytes) -> bytes:
    """The passphrase is normalized, because keyboards differ in how they compose accents."""
    return Scrypt(salt, 32, n=2**16, r=8, p=2).derive(unicodedata.normalize("NFC", passphrase.strip()).encode())
