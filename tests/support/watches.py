"""Checks that an API server answers watches."""

import json

WATCH = "/api/v1/namespaces?watch=true&timeoutSeconds=5"


def first_events(kubectl, query=""):
    return [json.loads(line) for line in kubectl.attempt("get", "--raw", WATCH + query).stdout.splitlines()]


def assert_watches_work(kubectl):
    """A watch with no resourceVersion must start with an ADDED event for every existing object."""
    for query in ("", "&allowWatchBookmarks=true"):
        events = first_events(kubectl, query)
        assert {event["type"] for event in events} - {"BOOKMARK"} == {"ADDED"}, events
        assert "kube-system" in {event["object"]["metadata"].get("name") for event in events}
