"""The sources that clusters' programs come from, and the releases that a superuser has added to the catalogue."""

from django.db import models
from django.db.models import Q

from clusters.models import Cluster
from console.core.models import NOTHING, Change, Resource, User, Verb
from console.core.values import nested
from console.core.values.problems import REQUIRED, Conflict
from console.variables import CONDA_FORGE, UPSTREAM, parse_release_source
from nodes.values.releases.catalogue import Catalogue, Components, Declared
from nodes.values.releases.versions import is_full_version, minor_of, version_tuple

BUILT_IN_SOURCES = (UPSTREAM, CONDA_FORGE)


class ForAllTenants(Resource):
    """Every administrator sees it, and only a superuser changes it."""

    class Meta(Resource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["name"], name="%(class)s_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        return Q() if user.administers and verb == "view" else NOTHING


class ReleaseSource(ForAllTenants):
    plural = "releasesources"
    spec_fields = ("location", "description")

    location = models.CharField(
        max_length=1000, blank=True, help_text="The URL or the absolute path of a folder that `moorage mirror` filled."
    )
    description = models.CharField(max_length=500, blank=True)

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN_SOURCES

    @property
    def is_permanent(self) -> bool:
        return self.is_built_in

    def admit(self, change: Change) -> None:
        if self.is_built_in:
            if self.location:
                change.refuse("location", "A built-in source has no location. Add a source of another name.")
        elif not self.location:
            change.refuse("location", REQUIRED)
        elif not (self.location.startswith("/") or "://" in self.location):
            change.refuse("location", "Enter an http(s) URL or an absolute path.")
        else:
            try:
                self.location = parse_release_source(self.location)
            except ValueError as error:
                change.refuse("location", f"It {error}.")

    def admit_deletion(self, actor: User | None) -> None:
        if self.is_built_in:
            raise Conflict("A built-in source cannot be deleted.")
        if users := Cluster.objects.filter(rke_config__releaseSource=self.name).values_list("name", flat=True)[:5]:
            raise Conflict(f"These clusters use it: {', '.join(users)}. Give them another releaseSource first.")


class KubernetesRelease(ForAllTenants):
    plural = "kubernetesreleases"
    spec_fields = ("version", "end_of_life", "min_host_containerd", "components")

    version = models.CharField(max_length=32, help_text="The newest patch of its minor version, such as 1.38.1.")
    end_of_life = models.DateField()
    min_host_containerd = models.CharField(
        "oldest containerd of a host",
        max_length=32,
        blank=True,
        help_text="For clusters that use their hosts' own containerd. By default, that of the release before.",
    )
    components = models.JSONField(default=dict, blank=True)

    class Meta(ForAllTenants.Meta):
        verbose_name = "Kubernetes release"

    @classmethod
    def catalogue(cls) -> Catalogue:
        return Catalogue(release.declared for release in cls.objects.all())

    @property
    def declared(self) -> Declared:
        keys = {"endOfLife": self.end_of_life, "minHostContainerd": self.min_host_containerd}
        return Declared.model_validate({"version": self.version, "components": self.components, **keys})

    def compute_phase(self) -> str:
        built_in = Catalogue().get(self.version)
        return "Superseded" if built_in and version_tuple(built_in.version) > version_tuple(self.version) else "Active"

    def admit(self, change: Change) -> None:
        for name in ("version", "min_host_containerd"):
            setattr(self, name, getattr(self, name).lower().removeprefix("v"))
            if getattr(self, name) and change.is_valid(name) and not is_full_version(getattr(self, name)):
                change.refuse(name, "Enter a version with three numbers, such as 1.38.1.")
        with change.collecting():
            self.components = nested.parse(Components, self.components or {}, "components").stored()
            if change.is_valid(*self.spec_fields):
                self._admit_place_in_catalogue(change)

    def admit_deletion(self, actor: User | None) -> None:
        minor = minor_of(self.version)
        users = Cluster.objects.filter(provider_name=Cluster.ENGINE, kubernetes_version__startswith=f"{minor}.")
        if not Catalogue().get(minor) and (names := users.values_list("name", flat=True)[:5]):
            raise Conflict(f"These clusters use Kubernetes {minor}: {', '.join(names)}.")

    def _admit_place_in_catalogue(self, change: Change) -> None:
        minor, others = minor_of(self.version), KubernetesRelease.objects.exclude(pk=self.pk)
        known = Catalogue(release.declared for release in others)
        same, oldest = known.get(minor), known.entries[-1]
        is_changed = not change.old or change.old.version != self.version
        if change.old and minor_of(change.old.version) != minor:
            change.refuse("version", "Its minor version cannot be changed. Add another release.")
        elif twin := others.filter(version__startswith=f"{minor}.").first():
            change.refuse("version", f"The release '{twin}' is {minor} already. Edit that one.")
        elif version_tuple(minor) < version_tuple(oldest.minor) or version_tuple(minor)[0] != 1:
            change.refuse("version", f"Moorage builds Kubernetes 1 from {oldest.minor} on.")
        elif same and is_changed and version_tuple(self.version) < version_tuple(same.version):
            change.refuse("version", f"Moorage has the newer {same.version}. A cluster can name any patch itself.")
        if etcd := self.components.get("etcd"):
            etcds = sorted(version_tuple(entry.components["etcd"])[:2] for entry in known.entries)
            (major, low), (_, high) = etcds[0], etcds[-1]
            if not (major, low) <= version_tuple(etcd)[:2] <= (major, high + 1):
                choices = f"{major}.{low} to {major}.{high + 1}"
                change.refuse("components.etcd", f"etcd cannot skip a minor version. Choose one from {choices}.")
