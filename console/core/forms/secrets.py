from typing import Any

from django import forms


class SecretTextarea(forms.Textarea):
    def __init__(self, placeholder: str, rows: int = 12) -> None:
        super().__init__({"rows": rows, "placeholder": placeholder, "spellcheck": "false", "autocomplete": "off"})


def secret_field(*, is_stored: bool, multiline: bool, **options: Any) -> forms.CharField:
    """Make a field that never shows the stored value. What was just typed is kept when the form has an error."""
    placeholder = "Stored. Leave this empty to keep it." if is_stored else ""
    line = forms.PasswordInput({"placeholder": placeholder, "autocomplete": "new-password"}, render_value=True)
    widget = SecretTextarea(placeholder, rows=4) if multiline else line
    return forms.CharField(required=False, strip=False, widget=widget, **options)
