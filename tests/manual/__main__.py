"""`./run docs`: writes the generated pages of the manual."""

import os
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from .reference import pages  # noqa: E402

for name, text in pages().items():
    Path("docs/reference", name).write_text(text)
