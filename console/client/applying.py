"""`apply` and `diff`, for a remote console and the local one alike. They differ only in how the file is sent."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from . import output
from .errors import Failure
from .files import Files
from .session import Target
from .waiting import Goal, Waiter

DRY_RUN_LABELS = {
    "create": "would be created",
    "update": "would change",
    "unchanged": "unchanged",
    "delete": "would be pruned",
    "defer": "would be pruned by a later apply, once what uses it is gone",
}
SAVED_LABELS = {
    "create": "created",
    "update": "changed",
    "unchanged": "unchanged",
    "delete": "pruned",
    "defer": "is still used by something that is being deleted. The next apply prunes it",
}
SET_FLAGS = {"set": "--set", "prune": "--prune", "pruneDigest": "--prune", "allowDelete": "--allow-delete"}

Answer = dict[str, Any]
#: Takes the parameters of `apply/` and the file. It raises Failure, with the answer if the file was refused.
Sender = Callable[[dict[str, Any], bytes], Answer]


@dataclass
class Applier:
    files: Files
    #: The parameters of `apply/`.
    options: dict[str, Any]
    send: Sender
    out: Callable[[str], None] = output.out
    note: Callable[[str], None] = output.note

    def __post_init__(self) -> None:
        self._content = self.files.joined(allow_empty=not self.options.get("prune"))

    def preview(self) -> Answer:
        return self._warned(self._request(dryRun=True))

    def apply(self) -> Answer:
        """Lists what it prunes first, and then prunes exactly that."""
        if not self.options.get("prune"):
            return self._warned(self._request())
        preview = self._request(dryRun=True)
        if preview["pruned"]:
            self.note("Pruning:")
        for item in preview["pruned"]:
            for line in (_title(item), *(f"  {removed}" for removed in item["removes"])):
                self.note(f"  {line}")
        return self._warned(self._request(pruneDigest=preview["pruneDigest"]))

    def wait(self, answer: Answer, waiter: Waiter, target_of: Callable[[Any], Target]) -> None:
        """Waits for what was pruned to go, prunes what had to wait for that, and waits for the rest to be ready."""
        waiter.hide = self.files.secrets.hide_in_text
        pruned = answer.get("pruned", [])
        while pruned:
            deleted = [item for item in pruned if item["action"] == "delete"]
            waiter.until((target_of(item["object"]) for item in deleted), Goal("delete"))
            if len(deleted) == len(pruned):
                break
            if not deleted:  # what uses them was deleted earlier, and is not gone yet
                waiter.pause([target_of(item["object"]) for item in pruned])
            listed = {item["object"]["metadata"]["uid"] for item in pruned}
            preview = self._request(dryRun=True)
            if any(item["object"]["metadata"]["uid"] not in listed for item in preview["pruned"]) or any(
                item["action"] != "unchanged" for item in preview["items"]
            ):
                raise Failure("The set changed while this waited, so the rest was not pruned. Apply it again.")
            pruned = self._request(pruneDigest=preview["pruneDigest"])["pruned"]
            for item in pruned:
                if item["action"] == "delete":
                    self.note(f"{_title(item)} {SAVED_LABELS['delete']}")
        objects = [*(item["object"] for item in answer["items"]), *answer.get("templateParts", ())]
        waiter.until(dict.fromkeys(map(target_of, objects)), Goal())

    def show(self, answer: Answer, *, is_saved: bool, only_changes: bool = False) -> None:
        labels = SAVED_LABELS if is_saved else DRY_RUN_LABELS
        for item in changes_in(answer) if only_changes else [*answer["items"], *answer.get("pruned", ())]:
            self.out(f"{_title(item)} {labels[item['action']]}")
            details = self._diff(item) if "after" in item else (f"-{removed}" for removed in item.get("removes", ()))
            if "after" in item or not is_saved:
                for line in details:
                    self.out(f"  {line}")

    def masked(self, answer: Answer) -> Answer:
        """Returns the answer without the secrets that the file put into fields that can be read."""
        hide = self.files.secrets.hide_in_pair
        items = []
        for item in answer["items"]:
            obj = item["object"]
            names = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace")}
            shown = hide(None, obj)[1]
            entry = item | {"object": shown | {"metadata": shown["metadata"] | names}}
            if "after" in item:
                entry["before"], entry["after"] = hide(item.get("before"), item["after"])
            items.append(entry)
        warnings = [each | {"message": self._text(each["message"])} for each in answer["warnings"]]
        return answer | {"items": items, "warnings": warnings}

    def _diff(self, item: dict[str, Any]) -> Iterator[str]:
        states = self.files.secrets.hide_in_pair(item.get("before"), item["after"])
        old, new = (output.as_yaml(state).split("\n") if state else [] for state in states)
        if old == new:
            yield "(a secret changes, or a field that is not exported)"
        yield from list(difflib.unified_diff(old, new, lineterm=""))[3:]

    def _request(self, **extra: Any) -> Answer:
        try:
            return self.send(self.options | extra, self._content)
        except Failure as failure:
            if not failure.answer.get("errors"):
                raise
            self._warned(failure.answer)
            self._report("error", failure.answer["errors"])
            raise Failure("Nothing was applied.", failure.code) from None

    def _warned(self, answer: Answer) -> Answer:
        self._report("warning", answer.get("warnings", []))
        return answer

    def _report(self, level: str, problems: list[dict[str, Any]]) -> None:
        for problem in problems:
            position, field = self.files.position(problem["line"]), problem["field"]
            if field in SET_FLAGS and not problem["line"]:  # no file is at fault
                position, field = "", SET_FLAGS[field]
            parts = (position, level, field, self._text(problem["message"]))
            self.note(": ".join(filter(None, parts)))

    def _text(self, message: str) -> str:
        return self.files.with_positions(self.files.secrets.hide_in_text(message))


def changes_in(answer: Answer) -> list[dict[str, Any]]:
    return [item for item in answer["items"] if item["action"] != "unchanged"] + answer.get("pruned", [])


def _title(item: dict[str, Any]) -> str:
    metadata = item["object"]["metadata"]
    return f"{item['object']['kind']} " + "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
