"""Reads watches of the console's own API."""

import json


def cursor_of(person, route):
    return person.get(route)["metadata"]["resourceVersion"]


def try_watch(person, route, cursor=None):
    query = "watch=true" + (f"&resourceVersion={cursor}" if cursor else "")
    return person.api("GET", f"{route}{'&' if '?' in route else '?'}{query}")


def events_since(person, route, cursor=None):
    """Django's test client gets only a watch's first batch, since the rest is sent from outside Django."""
    response = try_watch(person, route, cursor)
    assert response.status_code == 200, response.content
    return [json.loads(line) for line in response.getvalue().splitlines()]


def told(events):
    return [f"{event['type']} {event['object']['metadata']['name']}" for event in events if "object" in event]
