"""Checks the open page with axe, in light and dark, and that nothing overflows a small screen."""

from axe_playwright_python.base import AXE_SCRIPT

SET_THEME = """theme => {
  document.documentElement.dataset.bsTheme = document.documentElement.dataset.theme = theme;
  getComputedStyle(document.body).color;
  for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
}"""
# Rules of lower impact are not run, and only violations are sent back, because both are slow.
# To preload style sheets axe would inline them, against the content security policy.
SERIOUS_VIOLATIONS = """async options => {
  const lesser = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
  const rules = Object.fromEntries(lesser.map(rule => [rule.id, {enabled: false}]));
  const {violations} = await axe.run({resultTypes: ["violations"], preload: false, rules, ...options});
  return violations.filter(violation => ["serious", "critical"].includes(violation.impact));
}"""
OPTIONS_BY_THEME = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 700}
SMALL_SCREENS = {"a laptop": {"width": 1280, "height": 720}, "a phone": PHONE}
OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll("nav")]
  .filter(each => each.scrollWidth > each.clientWidth
    || each.matches(".side nav") && each.scrollHeight > each.clientHeight)
  .map(each => each.ariaLabel ?? "the page")"""


def faults_of(page, url):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    for theme, options in OPTIONS_BY_THEME.items():
        page.evaluate(SET_THEME, theme)
        for violation in page.evaluate(SERIOUS_VIOLATIONS, options):
            node = violation["nodes"][0]
            yield f"{url} ({theme}): {violation['id']} at {node['html'][:120]}: {node['failureSummary'][:260]}"
    for screen, size in SMALL_SCREENS.items():
        page.set_viewport_size(size)
        if parts := page.evaluate(OVERFLOWING):
            yield f"{url} overflows {screen}: {', '.join(parts)}"
    page.set_viewport_size(DESKTOP)


def assert_no_faults(page, *urls):
    """Checks the open page, or else each of these."""
    faults = []
    for url in urls or [None]:
        if url:
            page.goto(url)
        faults += faults_of(page, page.url)
    assert not faults, "\n".join(faults)
