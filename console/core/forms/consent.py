"""Has a form ask before it saves an edit that destroys something."""

import hashlib

from django import forms

from console.core.models import Resource
from console.core.resource import losses

CONSENT = "consent"
MAX_NAMED = 10


def ask(form: forms.BaseForm, old: Resource | None, new: Resource) -> None:
    """Adds a box to tick, and an error until it is. A tick covers only what was named beside it."""
    if not (lost := losses.of(old, new)):
        return
    digest = hashlib.sha256("\n".join(lost).encode()).hexdigest()[:16]
    if form.data.get(form.add_prefix(CONSENT)) == digest:
        return
    more = f"; and {len(lost) - MAX_NAMED} more" if len(lost) > MAX_NAMED else ""
    box = forms.CheckboxInput({"value": digest}, check_test=lambda value: False)  # an earlier tick was for less
    form.fields[CONSENT] = forms.BooleanField(label="Yes, remove what is named above", required=False, widget=box)
    form.order_fields([CONSENT])
    form.add_error(None, f"Saving removes {'; '.join(lost[:MAX_NAMED])}{more}. To go on, tick the box and save again.")
