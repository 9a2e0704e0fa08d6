import re

import pytest

from console.core import kinds
from console.site import navigation
from tests.support.world import kubeconfig_text

pytestmark = pytest.mark.slow


def links(person, url, label):
    nav = re.search(rf'<nav[^>]* aria-label="{label}">(.*?)</nav>', person.pages.get(url).text, re.S)
    found = re.findall(r'<a [^>]*?(aria-current="page")?>(?:<svg.*?</svg>)?([^<]*)', nav[1] if nav else "")
    return [f"*{title}" if is_current else title for is_current, title in found]


def test_every_list_is_reached_from_the_sidebar_and_every_grouped_tab_exists():
    entries = [entry for section in navigation.sections() for entry in section.entries]
    for plural, kind in kinds.by_plural().items():
        assert kind.model.parent_field or any(entry.covers(f"/{plural}/") for entry in entries), plural
        tabs = {"events", *dict(kind.tabs), *(child.plural for child in kind.children)}
        assert {word for group in kind.tab_groups.values() for word in group} <= tabs, plural


def test_only_the_open_section_lists_its_entries(world):
    assert links(world.admin, "/projects/_usage/", "Main") == [
        *("Search", "Overview", "Attention", "Clusters", "Projects", "All projects", "Namespaces", "*Usage report"),
        *("Machines", "Access", "Activity", "Settings", "Import"),
    ]


def test_a_viewer_gets_only_what_they_can_use(world):
    world.admin.create("projects/", "shop", viewers=["mel"])
    assert links(world.member, "/", "Main") == ["Search", "*Overview", "Attention", "Projects", "Access", "Events"]
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()}, viewers=["mel"])
    below = [links(person, "/clusters/far/addons/", "Pages of this section") for person in (world.admin, world.member)]
    assert below == [["Status", "Resources", "Helm releases", "*Add-ons"], ["Status", "Resources", "*Add-ons"]]
    assert links(world.member, "/clusters/far/log/", "Sections") == [
        *("Overview", "Workloads", "Nodes", "*Health", "Access", "Mesh", "YAML")
    ]
