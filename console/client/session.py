"""One command's view of a console: the connection, and the kinds and actions that the console says it has."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from console.core.values.problems import suggestion

from . import logins, output
from .connection import Connection, Query
from .errors import Exit, Failure, Misuse

PAGE_SIZE = 1000


@dataclass(frozen=True)
class Action:
    path: str
    method: str
    description: str
    #: As `discovery/` gives them.
    inputs: list[dict[str, Any]]

    @property
    def name(self) -> str:
        return self.path.lstrip("_").replace("/", "-")

    @property
    def is_on_list(self) -> bool:
        return self.path.startswith("_")

    def takes(self, name: str) -> bool:
        return any(each["name"] == name for each in self.inputs)


#: Stands in for the action of a kind that has its plan in its status.
STORED_PLAN = Action("plan", "GET", "Show the plan that waits for approval.", [])


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    parent_plural: str = ""
    lists_across_parents: bool = False
    is_record: bool = False
    actions: dict[str, Action] = field(default_factory=dict, compare=False)

    @property
    def word(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Target:
    """An object, or with no name a list."""

    kind: Kind
    name: str = ""
    parent: str = ""
    tenant: str = ""
    #: Set once the object has been read, so that a later one of the same name is not taken for it.
    uid: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.word, self.parent, self.name)))

    @property
    def collection(self) -> "Target":
        return replace(self, name="", uid="")

    def route(self, below: str = "") -> str:
        above = (self.kind.parent_plural, self.parent) if self.parent else ()
        segments = [quote(segment, safe="") for segment in (*above, self.kind.plural, self.name) if segment]
        return "/".join([*segments, *filter(None, [below]), ""])


class Session:
    def __init__(self, context: str, login: logins.Login, tenant: str | None = None) -> None:
        self.context, self.connection = context, Connection(login)
        self.given_tenant = tenant or ""
        self.tenant = tenant or login.tenant

    @cached_property
    def discovery(self) -> dict[str, Any]:
        """It is read for each command, so it is never out of date."""
        unknown = Failure(f"{self.connection.server} is no Moorage console, or is too old for this.", Exit.UNREACHABLE)
        try:
            found = self.connection.get("discovery/", {"tenant": self.tenant})
        except Failure as failure:
            raise (unknown if "no such route" in str(failure) else failure) from None
        if not (isinstance(found, dict) and "kinds" in found):
            raise unknown
        return found

    @cached_property
    def kinds(self) -> list[Kind]:
        found = []
        for each in self.discovery["kinds"]:
            listed = (Action(one["path"], one["method"], one["description"], one["inputs"]) for one in each["actions"])
            actions = {action.name: action for action in listed}
            if "approve" in actions and actions["approve"].takes("digest"):
                actions.setdefault("plan", STORED_PLAN)
            traits = each["parentPlural"], each["listsAcrossParents"], each["isRecord"]
            found.append(Kind(each["kind"], each["plural"], *traits, actions))
        return found

    def find_kind(self, word: str) -> Kind | None:
        word = word.lower()
        return next((kind for kind in self.kinds if word in (kind.plural, kind.word, kind.plural[:-1])), None)

    def kind(self, word: str) -> Kind:
        if kind := self.find_kind(word):
            return kind
        hint = suggestion(word, [kind.plural for kind in self.kinds]) or f" `{logins.program()} kinds` lists them."
        raise Misuse(f"There is no kind '{word}'.{hint}")

    def target_of(self, obj: dict[str, Any]) -> Target:
        kind, metadata = self.kind(obj["kind"]), obj["metadata"]
        parent = metadata.get("namespace", "") if kind.parent_plural else ""
        tenant = output.dig(obj, "spec.tenantID") or self.tenant
        return Target(kind, metadata["name"], parent, tenant, metadata.get("uid", ""))

    def announce(self) -> None:
        """Names the console before a write."""
        source = f"context {self.context}" if self.context else "MOORAGE_SERVER"
        who = f"as {self.discovery['userName']} in the tenant {self.discovery['tenantID']}"
        output.note(f"Console: {self.connection.server} ({source}), {who}")

    def read(self, target: Target, below: str = "", **query: Any) -> Any:
        return self.connection.get(target.route(below), {"tenant": target.tenant, **query})

    def act(self, target: Target, action: Action, values: Query | None = None) -> Any:
        in_query = {each["name"] for each in action.inputs if each["inQuery"]}
        query = {name: value for name, value in (values or {}).items() if name in in_query}
        body = {name: value for name, value in (values or {}).items() if name not in in_query}
        query["tenant"] = target.tenant
        if action.method == "GET":
            return self.connection.get(target.route(action.path), query | body)
        return self.connection.send(action.method, target.route(action.path), query | {"uid": target.uid}, body)

    def items(self, target: Target, **query: Any) -> Iterator[dict[str, Any]]:
        """Yields a whole list. One that has no route across parents is read from each parent."""
        if target.kind.parent_plural and not (target.parent or target.kind.lists_across_parents):
            for parent in map(self.target_of, self.items(replace(target, kind=self.kind(target.kind.parent_plural)))):
                try:
                    yield from self.items(replace(target, parent=parent.name, tenant=parent.tenant), **query)
                except Failure as failure:
                    if failure.code != Exit.NOT_FOUND:  # the parent may have gone since it was listed
                        raise
            return
        offset = 0
        while True:
            page = self.read(target, limit=PAGE_SIZE, offset=offset, **query)
            yield from page["items"]
            offset += len(page["items"])
            if not (page["next"] and page["items"]):
                return
