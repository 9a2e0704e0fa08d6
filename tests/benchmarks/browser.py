"""A page of the resource browser among 10,000 ConfigMaps, beside `kubectl get`, and the memory that it takes."""

import asyncio
import html
import re
import ssl

import httpx2 as httpx
import psutil

from tests.support.api_server import ADMIN_TOKEN, ApiServer
from tests.support.console import Console

from .report import check_target, show, timed

SIZES = (1000, 10_000)
SAMPLES_PER_RUN = 5
WRITERS = 16
LIST = "/clusters/big/resources/configmaps/"


async def add_config_maps(server, numbers):
    trust, headers = (
        ssl.create_default_context(cadata=server.authority.certificate),
        {"Authorization": f"Bearer {ADMIN_TOKEN}"},
    )
    async with httpx.AsyncClient(
        base_url=server.url, verify=trust, headers=headers, trust_env=False, timeout=60
    ) as client:

        async def add(part):
            for number in part:
                document = {"metadata": {"name": f"settings-{number:05}"}, "data": {"text": "x" * 1000}}
                (await client.post("/api/v1/namespaces/default/configmaps", json=document)).raise_for_status()

        await asyncio.gather(*(add(numbers[start::WRITERS]) for start in range(WRITERS)))


def measure(runs):
    with Console(quiet=True) as console, ApiServer(console.folder) as server:
        console.start().create("clusters/", "big", importedConfig={"kubeconfig": server.kubeconfig()})
        console.until_phase("clusters/big/", "Ready")
        web = psutil.Process(console.pid("web"))

        def fetch(query):
            page = console.pages.get(f"{LIST}{query}").raise_for_status().text
            assert "settings-" in page or "Nothing matches" in page
            return page

        def milliseconds(title, work, *arguments):
            work(*arguments)
            return show(title, [1000 * timed(work, *arguments) for _ in range(runs * SAMPLES_PER_RUN)], "ms")

        for before, size in zip((0, *SIZES), SIZES, strict=False):
            asyncio.run(add_config_maps(server, range(before, size)))
            print(f"  {size:,} ConfigMaps")
            baseline = milliseconds("Baseline: `kubectl get configmaps`", server.kubectl, "get", "configmaps")
            first = milliseconds("The first page", fetch, "?namespace=default")
            following = html.unescape(re.search(r'href="([^"]+)">Next', fetch("?namespace=default"))[1])
            milliseconds("The next page", fetch, following)
            milliseconds("A search that finds nothing", fetch, "?namespace=default&search=absent")
            show("The web process's memory afterwards", [web.memory_info().rss / 1e6], "MB")
    check_target("The first page over kubectl's time", first / baseline, 0.2)
