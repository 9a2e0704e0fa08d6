"""The product's own settings, in a home of their own."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name in ("DATABASE_URL", "REDIS_URL") or (name.startswith("MOORAGE_") and name != "MOORAGE_CACHE"):
        del os.environ[name]
os.environ["MOORAGE_HOME"] = tempfile.mkdtemp(prefix="moorage-test-")
atexit.register(shutil.rmtree, os.environ["MOORAGE_HOME"], ignore_errors=True)

from console.settings import *  # noqa: E402, F403

WHITENOISE_AUTOREFRESH = True  # otherwise each new test client lists every static file
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
