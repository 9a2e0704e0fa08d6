"""The manual agrees with the code, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from .reference import pages

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
DOCUMENTS = [*MANUAL, *sorted(ROOT.glob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def links(page):
    """The file and the anchor of each link within the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    stale = [name for name, text in pages().items() if (ROOT / "docs/reference" / name).read_text() != text]
    assert not stale, "Run ./run docs."


@pytest.mark.parametrize("page", DOCUMENTS, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading_that_exist(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/index.md"
    assert set(MANUAL) - {index, *(file for file, _ in links(index))} == set()


def test_every_source_file_that_the_architecture_and_testing_pages_name_exists():
    text = "".join(prose(ROOT / "docs/contributing" / name) for name in ("architecture.md", "testing.md"))
    paths = re.findall(r"`((?:console|clusters|nodes|tenancy|tests)/[\w/.]+)`", text)
    assert len(paths) > 20 and [path for path in paths if not (ROOT / path).exists()] == []
