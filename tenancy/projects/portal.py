"""One user's own view: the projects that list them, and all below those."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import BooleanField, ExpressionWrapper

from console.core.models import ResourceQuerySet, User
from tenancy.models import Project
from tenancy.models.projects import reach


@dataclass
class Portal:
    user: User

    @property
    def rows(self) -> ResourceQuerySet[Project]:
        """An administrator sees every project, but belongs only to these."""
        return Project.objects.filter(reach(self.user, "lineage", "view"))

    @cached_property
    def entries(self) -> list[dict[str, str]]:
        is_member = ExpressionWrapper(reach(self.user, "lineage", "fill"), BooleanField())
        columns = ("name", "display_name", "phase", "parent_project__name", "is_member")
        return [
            {
                "name": name,
                "title": title or name,
                "phase": phase,
                "parent": parent or "",
                "role": "member" if is_member else "viewer",
            }
            for name, title, phase, parent, is_member in self.rows.annotate(is_member=is_member).values_list(*columns)
        ]
