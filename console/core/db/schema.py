"""Compares the database's migrations with those of this release."""

from collections.abc import Collection

from django.db import connection
from django.db.migrations.loader import MigrationLoader

from console import VERSION
from console.environment import StartupError

#: An app's label and a migration's name.
Key = tuple[str, str]


class Schema:
    def __init__(self) -> None:
        self.loader = MigrationLoader(connection)
        self.applied: list[Key] = sorted(self.loader.applied_migrations)

    @property
    def is_current(self) -> bool:
        return set(self.loader.graph.nodes) <= set(self.applied)

    def refuse_newer(self, what: str = "database", applied: Collection[Key] | None = None) -> None:
        known = self.loader.disk_migrations
        replaced = {tuple(key) for migration in known.values() for key in migration.replaces}
        if unknown := set(self.applied if applied is None else applied) - known.keys() - replaced:
            raise StartupError(
                f"This {what} is from a newer release than Moorage {VERSION}: it has had the migration "
                f"{'.'.join(min(unknown))}. Nothing was changed. Install that release, or restore an older backup."
            )
