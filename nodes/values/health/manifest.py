"""What Moorage has set up on one host. It is stored, so that a host can be examined without loading its cluster."""

from pydantic import BaseModel, Field


class UnitManifest(BaseModel):
    #: The SHA-256 sum of each file, by its path.
    files: dict[str, str] = Field(default_factory=dict)
    #: The size of each program, or 0 if any will do.
    binaries: dict[str, int] = Field(default_factory=dict)
    #: The paths of its certificates, without .crt or .key.
    certificates: list[str] = Field(default_factory=list)


class Target(BaseModel, frozen=True):
    """A port of another node that this host must reach."""

    node: str
    address: str
    port: int

    @property
    def key(self) -> str:
        return f"{self.address}:{self.port}"


class Manifest(BaseModel):
    units: dict[str, UnitManifest] = Field(default_factory=dict)
    #: The images that the console brought, and the command that lists those of the host.
    images: list[str] = Field(default_factory=list)
    ctr: str = ""
    targets: list[Target] = Field(default_factory=list)

    @property
    def files(self) -> dict[str, str]:
        return {path: sha256 for unit in self.units.values() for path, sha256 in unit.files.items()}

    @property
    def binaries(self) -> dict[str, int]:
        return {path: size for unit in self.units.values() for path, size in unit.binaries.items()}

    @property
    def certificates(self) -> list[str]:
        return [stem for unit in self.units.values() for stem in unit.certificates]

    def users_of(self, path: str) -> list[str]:
        """Return the units that read a file, a program or a certificate."""
        return [name for name, unit in self.units.items() if path in (*unit.files, *unit.binaries, *unit.certificates)]
