"""A takeover's report and its steps, as stored. The field names are stored keys."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, field_serializer

INSPECTING, BLOCKED, AWAITING_APPROVAL = "Inspecting", "Blocked", "AwaitingApproval"
CONVERTING, CONVERTED = "Converting", "Converted"
ROLLING_BACK, ROLLED_BACK = "RollingBack", "RolledBack"
FINISHING, FINISHED = "Finishing", "Finished"
PHASES = (
    *(INSPECTING, BLOCKED, AWAITING_APPROVAL, CONVERTING, CONVERTED),
    *(ROLLING_BACK, ROLLED_BACK, FINISHING, FINISHED),
)
#: In these, no host has anything of Moorage's.
UNTOUCHED = (INSPECTING, BLOCKED, AWAITING_APPROVAL, ROLLED_BACK)
#: In these, a worker goes through the steps.
WORKING = (CONVERTING, ROLLING_BACK, FINISHING)
MAX_TEXT = 1500


class Finding(BaseModel):
    message: str
    remedy: str = ""
    #: Empty if it is about the whole cluster.
    hosts: list[str] = Field(default_factory=list)


class HostSummary(BaseModel):
    name: str
    address: str
    roles: list[str]
    fingerprint: str


class Report(BaseModel):
    origin: str = ""
    #: What was found, by its title.
    facts: Annotated[dict[str, str], BeforeValidator(dict)] = Field(default_factory=dict)
    hosts: list[HostSummary] = Field(default_factory=list)
    kept: list[Finding] = Field(default_factory=list)
    changes: list[Finding] = Field(default_factory=list)
    restarts: list[Finding] = Field(default_factory=list)
    blockers: list[Finding] = Field(default_factory=list)
    #: If it is set, an approval must say that it has been read.
    warning: str = ""
    #: The `rkeConfig` that the cluster will have.
    config: dict[str, Any] = Field(default_factory=dict)

    @field_serializer("facts")
    def _as_pairs(self, facts: dict[str, str]) -> list[tuple[str, str]]:
        """PostgreSQL would reorder the keys of an object."""
        return list(facts.items())

    def keep(self, message: str, host: str = "") -> None:
        _add(self.kept, message, "", host)

    def change(self, message: str, host: str = "") -> None:
        _add(self.changes, message, "", host)

    def restart(self, message: str, host: str = "") -> None:
        _add(self.restarts, message, "", host)

    def block(self, message: str, remedy: str, host: str = "") -> None:
        _add(self.blockers, message, remedy, host)


class Step(BaseModel):
    #: The method of the procedure that does it.
    action: str
    title: str
    host: str = ""
    interrupts_api: bool = False
    state: Literal["Pending", "Running", "Done", "Skipped", "Failed"] = "Pending"
    note: str = ""


def _add(findings: list[Finding], message: str, remedy: str, host: str) -> None:
    """The same finding on several hosts is one."""
    message = message[:MAX_TEXT]
    finding = next((each for each in findings if (each.message, each.remedy) == (message, remedy)), None)
    if finding is None:
        finding = Finding(message=message, remedy=remedy)
        findings.append(finding)
    if host and host not in finding.hosts:
        finding.hosts.append(host)
