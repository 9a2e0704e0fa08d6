import json

WATCH = "/api/v1/namespaces?watch=true&timeoutSeconds=5"


def first_events(kubectl, query=""):
    return [json.loads(line) for line in kubectl.attempt("get", "--raw", WATCH + query).stdout.splitlines()]


def assert_watches_work(kubectl):
    """One that names no resourceVersion begins with all that is there."""
    for query in ("", "&allowWatchBookmarks=true"):
        events = first_events(kubectl, query)
        assert {each["type"] for each in events} - {"BOOKMARK"} == {"ADDED"}, events
        assert "kube-system" in {each["object"]["metadata"].get("name") for each in events}
