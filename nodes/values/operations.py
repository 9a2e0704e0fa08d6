"""An operation's plan and its progress, as stored. The field names are stored keys."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

PATCH, REBOOT, ROTATE_KEYS = ACTIONS = ("Patch", "Reboot", "RotateKeys")
AUTHORITIES, SERVICE_ACCOUNT, ENCRYPTION = KEYS = ("authorities", "serviceAccount", "encryption")
KEY_TITLES = {
    AUTHORITIES: "the certificate authorities",
    SERVICE_ACCOUNT: "the service-account key",
    ENCRYPTION: "the Secrets encryption key",
}


class Step(BaseModel):
    title: str
    #: Empty for a step of a key rotation, which concerns the whole cluster.
    node: str = ""
    interrupts_api: bool = False
    state: Literal["Pending", "Running", "Done", "Skipped", "Failed"] = "Pending"
    #: What it did, or why it was skipped.
    note: str = ""


class Plan(BaseModel):
    steps: list[Step] = Field(default_factory=list)
    #: What the operation does to people and programs outside the cluster, such as which kubeconfigs stop working.
    effects: list[str] = Field(default_factory=list)
    #: The stored form of each `Blocker` of the drains, and why their dry run failed, if it did.
    blockers: list[dict[str, Any]] = Field(default_factory=list)
    unrehearsed: str = ""
    digest: str = ""

    @property
    def current(self) -> Step | None:
        return next((step for step in self.steps if step.state not in ("Done", "Skipped")), None)

    @property
    def finished_count(self) -> int:
        return sum(step.state in ("Done", "Skipped") for step in self.steps)


class Progress(BaseModel):
    """How far the current step has come."""

    stage: str = ""
    since: datetime | None = None
    #: Whether this operation cordoned the node, and so may uncordon it.
    has_cordoned: bool = False
    #: The boot of the host before its reboot.
    boot_id: str = ""
