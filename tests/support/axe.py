"""Has axe judge the open page, in light and dark, and tries it at a phone's width."""

from axe_playwright_python.sync_playwright import Axe

SET_THEME = """theme => {
  document.documentElement.dataset.bsTheme = document.documentElement.dataset.theme = theme;
  getComputedStyle(document.body).color;
  for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
}"""
# To preload style sheets axe would inline them, against the content security policy.
OPTIONS = {"resultTypes": ["violations"], "preload": False}
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 700}


def faults_of(page, url):
    for theme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.evaluate(SET_THEME, theme)
        for found in Axe().run(page, options=OPTIONS | rules).response["violations"]:
            if found["impact"] in ("serious", "critical"):
                node = found["nodes"][0]
                yield f"{url} ({theme}): {found['id']} at {node['html'][:120]}: {node['failureSummary'][:260]}"
    page.set_viewport_size(PHONE)
    if not page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
        yield f"{url} is wider than a phone"
    page.set_viewport_size(DESKTOP)
