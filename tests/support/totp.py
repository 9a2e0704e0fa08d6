import base64
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP


def code_for(key):
    """Returns the code that an authenticator app would show now."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(int(time.time())).decode()
