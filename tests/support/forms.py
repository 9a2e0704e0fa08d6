"""Sends a page's form as a browser would, with only some inputs changed."""

from collections import defaultdict
from html.parser import HTMLParser


class _Inputs(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open, self.is_inert = defaultdict(list), None, False

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.is_inert |= tag == "template"
        name = None if self.is_inert or "disabled" in found else found.get("name")
        if tag == "input" and name and found.get("type") != "submit":
            if found.get("type") not in ("checkbox", "radio") or "checked" in found:
                self.values[name].append(found.get("value", "on" if "checked" in found else ""))
        elif tag in ("select", "textarea"):
            self.open = name and (tag, name)
            if name and tag == "textarea":
                self.values[name].append("")
        elif tag == "option" and self.open and ("selected" in found or not self.values[self.open[1]]):
            self.values[self.open[1]] = [found.get("value", "")]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]][-1] += data.removeprefix("\n")

    def handle_endtag(self, tag):
        self.is_inert &= tag != "template"
        if tag in ("select", "textarea"):
            self.open = None


def inputs_of(html):
    parser = _Inputs()
    parser.feed(html)
    return dict(parser.values)


def inputs(person, url):
    page = person.pages.get(url)
    assert page.status_code == 200, url
    return inputs_of(page.text)


def submit(person, url, **changes):
    """Submits the form at `url` with these changes. A value of None clears a checkbox."""
    data = {name: value for name, value in {**inputs(person, url), **changes}.items() if value is not None}
    return person.pages.post(url, data)
