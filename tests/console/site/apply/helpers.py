"""Applies a file through the API, the command or the page, and returns the outcome in one form."""

import html
import io
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.utils.html import strip_tags
from django.utils.text import camel_case_to_spaces

from console.core.formats import yaml

SAMPLES = Path(__file__).parent / "samples"
ACTIONS = {"create": ("created", "New", "Created"), "update": ("change", "changed", "Changes", "Changed")}


@dataclass
class Outcome:
    #: Each is (line, message).
    errors: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    #: Each is (name, action).
    items: list = field(default_factory=list)

    def __post_init__(self):
        # Every version that conda-forge has brings this warning.
        self.warnings = [(line, message) for line, message in self.warnings if "its end of life" not in message]

    @property
    def actions(self):
        assert not self.errors, self.errors
        return dict(self.items)


def sample(name):
    return (SAMPLES / name).read_text()


def manifest(kind, name, parent=None, version="moorage.io/v1", /, **spec):
    metadata = {"name": name} | ({"namespace": parent} if parent else {})
    return "---\n" + yaml.dump({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})


def assert_problems(problems, *expected):
    """Asserts that the problems are exactly the expected ones, each given as (line, part of the message)."""
    assert [line for line, _ in problems] == [line for line, _ in expected], problems
    assert all(words in message for (_, message), (_, words) in zip(problems, expected, strict=True)), problems


def post(person, text, **options):
    return person.api("POST", f"apply/?{urlencode(options)}", text)


def by_api(person, text, **options):
    answer = post(person, text, **options)
    assert answer.status_code < 500
    body = answer.json()
    problems = [[(each["line"], each["message"]) for each in body.get(key, ())] for key in ("errors", "warnings")]
    return Outcome(*problems, [(each["object"]["metadata"]["name"], each["action"]) for each in body.get("items", ())])


def by_command(person, text, folder=None, **options):
    out, err = io.StringIO(), io.StringIO()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(folder or scratch) / "file.yml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            call_command("apply", "-f", path, user=person.user.name, stdout=out, stderr=err, **_snake(options))
        except CommandError as error:
            assert str(error) == "Nothing was applied."
    problems = re.findall(r"(?m)^\S*file\.yml(?::(\d+))?: (error|warning): (.*)", err.getvalue())
    found = [
        [(int(n) if n else None, text) for n, kind, text in problems if kind == each] for each in ("error", "warning")
    ]
    items = re.findall(r"(?m)^\w+ (?:\S+/)?(\S+) .*?(\w+)$", out.getvalue())
    return Outcome(*found, [(name, _action(word)) for name, word in items])


def by_page(person, text, **options):
    is_dry, fields = options.pop("dryRun", False), _snake(options)
    upload = SimpleUploadedFile("file.yml", text if isinstance(text, bytes) else text.encode())
    page = person.pages.post("/import/", fields | {"file": upload}).text
    if not is_dry and (button := re.search(r'name="confirm" value="(\w+)"', page)):
        shown = html.unescape(re.search(r"(?s)<textarea[^>]*>\n?(.*?)</textarea>", page)[1])
        page = person.pages.post("/import/", fields | {"text": shown, "confirm": button[1]}).text
    items = re.findall(r'(?s)class="change".*?<b>(.*?)</b>.*?class="tag">(\w+)', page)
    return Outcome(
        _problems(page, "errors"), _problems(page, "warnings"), [(name, _action(word)) for name, word in items]
    )


WAYS = [by_api, by_command, by_page]


def _snake(options):
    return {camel_case_to_spaces(name).replace(" ", "_"): value for name, value in options.items()}


def _action(word):
    return next((action for action, words in ACTIONS.items() if word in words), word.lower())


def _problems(page, kind):
    section = re.search(rf'(?s)id="{kind}".*?</section>', page)
    problems = re.findall(r'(?s)<li>(?:[^L]*?Line (\d+))?.*?"item-text">(.*?)</div>', section[0]) if section else []
    return [(int(line) if line else None, html.unescape(strip_tags(text))) for line, text in problems]
