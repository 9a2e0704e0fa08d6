import re

from console.core import kinds
from console.core.pages.tags import TONE_ICONS
from console.environment import SOURCE_ROOT


def test_every_page_that_is_a_tab_has_one():
    for kind in kinds.by_plural().values():
        tabs = {word for word, view in kind.pages.items() if getattr(view, "tab", "") == word}
        assert tabs <= dict(kind.tabs).keys(), kind.plural


def test_every_icon_in_use_is_in_the_sprite():
    sprite = (SOURCE_ROOT / "static/vendor/tabler-icons/sprite.svg").read_text()
    templates = "".join(path.read_text() for path in (SOURCE_ROOT / "templates").rglob("*.html"))
    used = {*re.findall(r'{% icon "([^"]+)"', templates), *TONE_ICONS.values()}
    used |= {kind.icon for kind in kinds.by_plural().values()}
    assert {name for name in used if f'id="{name}"' not in sprite} == set()
