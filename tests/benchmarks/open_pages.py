"""How soon a change on the API server is in 200 open pages: sockets that do what a page's script does, and Chromium."""

import asyncio
import itertools
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx

from tests.support.browser import opened
from tests.support.kubelets import Kubelets

from .report import check_target, p95, show
from .sessions import handshake, signed_in

PAGES = 200
USERS = 10
CHANGES_A_SECOND = 50
ROWS = 50
# These two are as in live.js.
PAUSE_FACTOR = 4
MIN_PAUSE = 0.3
PATH = "/clusters/big/nodes/"
#: A change also sets the node's version to its own number, which its row shows.
MARK = re.compile(rb"v1\.34\.3-(\d+)-")
REFRESH = re.compile(rb'"refresh":true,"pause":([\d.]+)}')
RECORD_ARRIVALS = """() => {
  window.arrivals = {};
  document.addEventListener("moorage:merged", () => {
    for (const [, number] of document.querySelector("tbody").textContent.matchAll(/v1\\.34\\.3-(\\d+)-/g))
      arrivals[number] ??= Date.now() / 1000;
  });
}"""


class Page:
    def __init__(self, console, http, number):
        self.console, self.http, self.url = console, http, f"{PATH}?page={number % 100 + 1}"
        self.arrivals, self.is_stale, self.pause = {}, asyncio.Event(), 0

    async def open(self, session, topic):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.console.port)
        self.writer.write(handshake(self.console, session, topic))
        assert b" 101 " in await self.reader.readuntil(b"\r\n\r\n")

    async def listen(self):
        """Searches the raw bytes without parsing frames, to use little CPU."""
        tail = b""
        while text := await self.reader.read(1 << 20):
            text, now = tail + text, time.time()
            for number in MARK.findall(text):
                self.arrivals.setdefault(int(number), now)
            if found := REFRESH.search(text):
                self.pause = float(found[1]) * (1 if b'"rows":"",' in text else PAUSE_FACTOR)
                self.is_stale.set()
            tail = text[-20:]

    async def refresh(self):
        jitter, earliest_refresh = random.random(), 0
        while await self.is_stale.wait():
            pause = self.pause
            await asyncio.sleep(max(earliest_refresh - time.monotonic(), pause * jitter))
            self.is_stale.clear()
            earliest_refresh = time.monotonic() + max(pause, MIN_PAUSE)
            await self.http.get(self.url)


async def under_changes(console, server, sessions, pages, count):
    """Returns when each change was accepted, and when it came to each page."""
    topic, accepted = f"clusters:{console.get('clusters/big/')['metadata']['uid']}", {}
    as_pages = {"cookies": console.pages.cookies, "headers": {"HX-Request": "true"}, "timeout": 120}
    async with Kubelets(server) as kubelets, httpx.AsyncClient(base_url=console.url, **as_pages) as http:

        async def change(number):
            await asyncio.sleep(number / CHANGES_A_SECOND)
            await kubelets.report(number % ROWS, number // ROWS % 2 == 1, version=f"v1.34.3-{pages}{number:05}-")
            accepted[pages * 100_000 + number] = time.time()

        listening = [Page(console, http, number) for number in range(pages)]
        for page, session in zip(listening, itertools.cycle(sessions)):
            await page.open(session, topic)
        tasks = [asyncio.create_task(work()) for page in listening for work in (page.listen, page.refresh)]
        await asyncio.gather(*map(change, range(count)))
        await asyncio.sleep(5)
        for task in tasks:
            task.cancel()
    for page in listening:
        page.writer.close()
    return accepted, [page.arrivals for page in listening]


def delays(accepted, pages):
    return [1000 * max(page[number] - at, 0) for page in pages for number, at in accepted.items() if number in page]


def report(title, accepted, pages):
    taken = delays(accepted, pages)
    show(f"A change, until it is in {title}", taken, "ms")
    check_target("Its p95 in ms", p95(taken), 250)
    check_target("Changes that never showed", len(accepted) * len(pages) - len(taken), 0)


def measure(console, server, seconds):
    count = seconds * CHANGES_A_SECOND
    sessions = [signed_in(console, f"operator-{number}", administrator=True) for number in range(USERS)]
    show(
        "Baseline: a change, until one socket has it",
        delays(*asyncio.run(under_changes(console, server, sessions, 1, 250))),
        "ms",
    )
    report(f"{PAGES} sockets", *asyncio.run(under_changes(console, server, sessions, PAGES, count)))
    with opened(console) as browser, ThreadPoolExecutor() as thread:
        browser.goto(PATH)
        browser.wait_for_selector("#live[data-connected]")
        browser.evaluate(RECORD_ARRIVALS)
        accepted, pages = thread.submit(
            asyncio.run, under_changes(console, server, sessions, PAGES - 1, count)
        ).result()
        real = {int(number): at for number, at in browser.evaluate("arrivals").items()}
    report(f"{PAGES - 1} sockets, beside Chromium", accepted, pages)
    report("Chromium's page", accepted, [real])
