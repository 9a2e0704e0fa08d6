"""The largest file that may be applied, beside the same objects sent one by one."""

import json
import time

from tests.support.console import Console

from .report import show

OBJECTS = 5000
SINGLES = 250
GROUP_SIZE = 10
PAST_THE_LIMIT = "- {apiVersion: moorage.io/v1, kind: Project, metadata: {name: p}}\n" * 50_000


def objects(prefix, count):
    """Projects, each with sub-projects and config maps."""
    for number in range(count):
        name, first = f"{prefix}{number}", number - number % GROUP_SIZE
        fields = {"kind": "ConfigMap", "data": {"colour": "blue"}}
        if number % GROUP_SIZE < GROUP_SIZE / 2:
            parent = "" if number == first else f"{prefix}{first}"
            spec = {"members": ["admin"], "parentProjectName": parent}
            fields = {"kind": "Project", "spec": spec}
        yield {"apiVersion": "moorage.io/v1", "metadata": {"name": name}, **fields}


def timed(request, status=200):
    start = time.monotonic()
    answer = request()
    assert answer.status_code == status, answer.text[:500]
    return time.monotonic() - start


def timings():
    with Console(quiet=True) as console:
        api, text = console.start().api, json.dumps(list(objects("a", OBJECTS)))
        api.timeout = 600
        singles = sum(
            timed(lambda obj=obj: api.post(f"{obj['kind'].lower()}s/", json=obj), 201) for obj in objects("b", SINGLES)
        )
        return {
            f"one POST each, from the time for {SINGLES}": singles * OBJECTS / SINGLES,
            "refusing 50,000": timed(lambda: api.post("apply/", content=PAST_THE_LIMIT), 400),
            "applied": timed(lambda: api.post("apply/", content=text)),
            "applied again": timed(lambda: api.post("apply/", content=text)),
            "exported": timed(lambda: api.get("tenants/default/export/")),
        }


def measure(runs):
    results = [timings() for _ in range(runs)]
    for title in results[0]:
        show(f"{OBJECTS:,} objects, {title}", [result[title] for result in results])
