"""What a credential holds back of its user's rights."""

import uuid
from dataclasses import dataclass
from datetime import datetime

READ_ONLY = "This token is read-only."


@dataclass(frozen=True)
class Limits:
    may_write: bool = True
    #: The top of the only subtree that it reaches. None for all that the user reaches.
    project_uid: uuid.UUID | None = None
    project_name: str = ""
    #: With a project: its user administers the tenant, and so need not be among the project's people.
    counts_as_member: bool = False
    #: The API token and its end. A kubeconfig that is taken with it ends with it.
    token_uid: uuid.UUID | None = None
    expires_at: datetime | None = None

    @property
    def holds_back(self) -> bool:
        return not self.may_write or self.project_uid is not None
