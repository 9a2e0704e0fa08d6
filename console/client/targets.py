"""Turns arguments such as `node worker-1 -n prod` or `node/prod/worker-1` into the objects that they name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .errors import Misuse
from .session import Kind, Session, Target

API_VERSION = "moorage.io/v1"
#: Stands for a value that cannot be filled in. No object has such a name.
UNSET = "(unset)"


@dataclass(frozen=True)
class Selection:
    words: Sequence[str] = ()
    parent: str | None = None
    selector: str | None = None
    #: Across all parents, and for a superuser all tenants.
    everywhere: bool = False
    files: Sequence[str] = ()

    def targets(self, session: Session) -> list[Target]:
        """Returns objects and lists. Only a list can be narrowed by the selector."""
        if self.everywhere and self.parent:
            raise Misuse("Give -n or -A, and not both.")
        if self.files:
            if self.words or self.parent or self.selector or self.everywhere:
                raise Misuse("With -f, the files name the objects. Leave out names, -n, -l and -A.")
            return list(dict.fromkeys(_in_files(session, self.files)))
        found = list(dict.fromkeys(self._scoped(session, target) for target in self._named(session)))
        if (self.selector or self.everywhere) and any(target.name for target in found):
            raise Misuse("-l and -A choose from a list. Leave them out, or leave out the names.")
        return found

    def one(self, session: Session) -> Target:
        first, *others = self.targets(session)
        if others or not first.name:
            raise Misuse(f"Name one {first.kind.word}.")
        return first

    def objects(self, session: Session, *, take_all: bool) -> list[Target]:
        """For a command that changes objects or waits for them. It takes a whole list only when told to."""
        found = []
        for target in self.targets(session):
            refuse_record(target)
            if target.name and take_all:
                raise Misuse("Give names or --all, and not both.")
            if target.name:
                found.append(target)
            elif not (self.selector or take_all):
                raise Misuse(f"Name the {target.kind.plural}, choose them with -l, or take them all with --all.")
            elif target.kind.parent_plural and not (target.parent or self.everywhere):
                raise Misuse(f"Name the {session.kind(target.kind.parent_plural).word} with -n, or take all with -A.")
            else:
                found += map(session.target_of, session.items(target, labelSelector=self.selector))
        return found

    def _named(self, session: Session) -> list[Target]:
        if not self.words:
            raise Misuse("Name a kind or an object, such as `clusters` or `cluster/prod`.")
        first, *names = self.words
        if "/" in first:
            return [_from_path(session, word) for word in self.words]
        kinds = [session.kind(word) for word in first.split(",")]
        return [_from_name(kind, name) for kind in kinds for name in names] or list(map(Target, kinds))

    def _scoped(self, session: Session, target: Target) -> Target:
        kind = target.kind
        if self.parent and not kind.parent_plural:
            raise Misuse(f"-n names a cluster or a project, and {kind.plural} are not below one.")
        if self.parent and target.parent not in ("", self.parent):
            raise Misuse(f"{target} is not in '{self.parent}', which -n names.")
        parent = target.parent or _checked(self.parent) if self.parent else target.parent
        if kind.parent_plural and target.name and not parent:
            above = session.kind(kind.parent_plural).word
            raise Misuse(f"Name its {above} with -n, or write {kind.word}/{above.upper()}/{target.name}.")
        tenant = session.tenant
        if self.everywhere:
            tenant = session.given_tenant
        elif not (tenant or target.name or kind.is_record) and session.discovery["superuser"]:
            tenant = session.discovery["tenantID"]  # or -o name would print names that mean other objects
        return replace(target, parent=parent, tenant=tenant)


def refuse_record(target: Target) -> None:
    if target.kind.is_record:
        raise Misuse(f"{target.kind.plural} can only be shown, with `get` or `describe`.")


def _checked(name: str) -> str:
    if name.strip() in ("", ".", ".."):  # probably an unset variable in a script
        raise Misuse(f"'{name}' is no name.")
    return name


def _from_name(kind: Kind, name: str) -> Target:
    """Reads NAME, or PARENT/NAME as `apply` prints it."""
    *above, last = map(_checked, name.split("/"))
    if len(above) > bool(kind.parent_plural):
        raise Misuse("Write KIND NAME, or KIND/NAME with no kind before it.")
    return Target(kind, last, *above)


def _from_path(session: Session, path: str) -> Target:
    """Reads KIND/NAME, KIND/PARENT/NAME, or a path of the API."""
    first, *rest = path.removeprefix("/").split("/")
    if len(rest) > 1 and not rest[-1]:
        rest.pop()
    kind, rest = session.kind(first), [_checked(word) for word in rest]
    if len(rest) == 1:
        return Target(kind, rest[0])
    if len(rest) == 2 and kind.parent_plural:
        return Target(kind, rest[1], rest[0])
    if len(rest) in (2, 3) and (child := session.kind(rest[1])).parent_plural == kind.plural:
        return Target(child, "".join(rest[2:]), rest[0])
    raise Misuse(f"Write '{path}' as KIND/NAME, or as KIND/PARENT/NAME for a kind that has a parent.")


def _in_files(session: Session, names: Sequence[str]) -> Iterator[Target]:
    from .files import Files
    from .secrets import Secrets

    documents = [
        (file.name, document) for file in Files(names, Secrets(stand_in=UNSET)).files for document in file.documents()
    ]
    if not documents:
        raise Misuse("The file holds no object.")
    for file_name, document in documents:
        if _text(document, "apiVersion").lower() != API_VERSION:
            raise Misuse(f"{file_name} holds something other than {API_VERSION} objects. Name the objects instead.")
        yield _from_manifest(session, session.kind(_text(document, "kind")), document, file_name)


def _from_manifest(session: Session, kind: Kind, document: Any, file_name: str) -> Target:
    name = _text(document, "metadata", "name") or _text(document, "spec", "name")
    parent = _text(document, "metadata", "namespace") if kind.parent_plural else ""
    tenant = _text(document, "spec", "tenantID")
    if not name or (kind.parent_plural and not parent):
        raise Misuse(f"{file_name} has a {kind.name} with no metadata.{'namespace' if name else 'name'}.")
    if UNSET in (name, parent, tenant):
        raise Misuse(f"{file_name} names a {kind.name} through a variable or a file that cannot be read.")
    if tenant and session.tenant not in ("", tenant):
        raise Misuse(
            f"{file_name} has a {kind.name} of the tenant {tenant}, and the tenant chosen is {session.tenant}."
        )
    return Target(kind, _checked(name), parent, tenant or session.tenant)


def _text(data: Any, *keys: str) -> str:
    """Keys match in any letter case, as they do for an apply."""
    for key in keys:
        pairs = data.items() if isinstance(data, dict) else ()
        data = next((value for name, value in pairs if name.lower() == key.lower()), None)
    return data.strip() if isinstance(data, str) else ""
