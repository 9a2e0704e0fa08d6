"""The product's own settings, in a home of their own."""

import atexit
import os
import shutil
import sys
import tempfile

for name in list(os.environ):
    if name in ("DATABASE_URL", "REDIS_URL") or (name.startswith("MOORAGE_") and name != "MOORAGE_CACHE"):
        del os.environ[name]
os.environ["MOORAGE_HOME"] = tempfile.mkdtemp(prefix="moorage-test-")
atexit.register(shutil.rmtree, os.environ["MOORAGE_HOME"], ignore_errors=True)
# Most tests build from the one source that they can reach, and run no check beside their own pods.
os.environ |= {"MOORAGE_RELEASES": "conda-forge", "MOORAGE_AUTO_CHECK": "false"}
os.environ["MOORAGE_BACKUP_HOURS"] = "0"

from console.settings import *  # noqa: E402, F403

# Tests start hundreds of Python processes, and each would compile the source again where bytecode is turned off.
if sys.dont_write_bytecode:
    sys.dont_write_bytecode = False
    sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(MOORAGE.cache / "test-bytecode")  # noqa: F405
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

WHITENOISE_AUTOREFRESH = True  # otherwise each new test client lists every static file
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
