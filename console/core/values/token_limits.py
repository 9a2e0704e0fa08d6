import uuid
from dataclasses import dataclass
from datetime import datetime

READ_ONLY = "This token is read-only."


@dataclass(frozen=True)
class Limits:
    """The restrictions that a token puts on its user's rights."""

    may_write: bool = True
    #: The root of the only project subtree that the token can reach. None for no such limit.
    project_uid: uuid.UUID | None = None
    project_name: str = ""
    #: With a project: the user administers the tenant, and so need not be listed as a member of the project.
    counts_as_member: bool = False
    #: The API token and its expiry. A kubeconfig that is issued with the token ends with it.
    token_uid: uuid.UUID | None = None
    expires_at: datetime | None = None

    @property
    def is_restricted(self) -> bool:
        return not self.may_write or self.project_uid is not None
