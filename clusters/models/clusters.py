"""The Cluster model, and the base class of the resources that belong to a cluster."""

from typing import TYPE_CHECKING, ClassVar

from django.db import models
from django.db.models import Q

from clusters.kube import quantities
from clusters.kube.connection import Connection
from clusters.values.built import Built
from clusters.values.hosted import Hosted
from clusters.values.rke import RKEConfig
from console.core.models import Change, GivesRoles, Reconciled, Role, TenantResource, User, Verb
from console.core.models.resource import METADATA_FIELDS
from console.core.models.roles import fields_of, people_field
from console.core.values import groups, origin
from console.core.values.conditions import BLOCKED, Condition, merge
from console.core.values.problems import Conflict, no_such
from console.core.values.secrets import SecretField, unpack

from .templates import ClusterTemplate, Templated

if TYPE_CHECKING:
    from .providers import Provider

CONDITIONS = ("Ready", "Provisioned", "Updating", "SufficientDisk", "SufficientMemory", "NoDiskPressure")
ENGINE_TABS = ("snapshots", "checks", "operations", "certificates")
# Condition reasons.
STALE = "Stale"  # a mirror is out of date
DUPLICATE = "Duplicate"  # on Ready: the tenant has another record of the same cluster

OWNER = Role("owner", "Changes and deletes the cluster, manages its people, and has all rights in it.")
VIEWER = Role("viewer", "Sees the cluster, and reads all in it but Secrets.")
PEOPLE_FIELDS = fields_of(OWNER, VIEWER)
#: What no template decides.
FREE_OF_TEMPLATE = {*PEOPLE_FIELDS, *METADATA_FIELDS, "description", "approved_plan"}


class InCluster(TenantResource):
    """A cluster or one of its parts. The cluster's owners change it as administrators do, and its viewers see it."""

    #: The start of a lookup that leads to the cluster.
    path_to_cluster: ClassVar[str]

    class Meta(TenantResource.Meta):
        abstract = True

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        if user.administers:
            return super().access_filter(user, verb)
        if verb == "view":
            return cls._in_clusters(Cluster.listing(user))
        return cls._in_clusters(Cluster.listing(user, OWNER) & Q(superuser_only=False))

    @classmethod
    def _in_clusters(cls, matching: Q) -> Q:
        return Q(**{f"{cls.path_to_cluster}pk__in": Cluster.objects.filter(matching).order_by().values("pk")})

    def required_role(self, verb: Verb, refused: User) -> str:
        is_reserved = type(self).objects.filter(self.reserved_for_superusers, pk=self.pk).exists()
        return "a superuser" if is_reserved else "an administrator, or an owner of the cluster,"


class Cluster(Built, Hosted, Templated, InCluster, GivesRoles, Reconciled):
    ROLES = (OWNER, VIEWER)
    ENGINE, IMPORTED, GKE, AKS, CLUSTER_API = "rke", "imported", "gke", "aks", "clusterapi"
    #: Each provider's name, by the spec key that selects it.
    PROVIDERS = {
        "rkeConfig": ENGINE,
        "importedConfig": IMPORTED,
        "gkeConfig": GKE,
        "aksConfig": AKS,
        "clusterApiConfig": CLUSTER_API,
    }

    plural = "clusters"
    path_to_cluster = ""
    spec_fields = (
        *("provider_name", "description", "kubernetes_version", "rke_config", "kubeconfig", "kube_context"),
        "group",
        *Built.BUILT_FIELDS,
        *Hosted.HOSTED_FIELDS,
        *Templated.TEMPLATE_FIELDS,
        *PEOPLE_FIELDS,
    )
    derived_fields = (
        *("stored_connection", "connection_digest", "api_endpoint", "ca_cert", "identity", "duplicate_of"),
        *("credential", "management_cluster", "hosted_trusted"),
    )
    editable_while_deleting = ("kubeconfig", "kube_context", *Hosted.HOSTED_FIELDS, *PEOPLE_FIELDS)
    display_related = ("tenant", "group", "template__tenant")
    reserved_for_superusers = Q(superuser_only=True)
    inverted_conditions = frozenset({"Updating"})

    provider_name = models.CharField("provider", max_length=32, blank=True)
    description = models.CharField(max_length=500, blank=True)
    kubernetes_version = models.CharField("Kubernetes version", max_length=32, blank=True)
    rke_config = models.JSONField("cluster settings", null=True, blank=True)
    kubeconfig = SecretField()
    kube_context = models.CharField("context", max_length=500, blank=True)
    group = models.ForeignKey(
        "inventory.Group",
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="clusters",
        help_text="Hosts from the inventory then come from the group's location.",
    )
    owners = people_field()
    viewers = people_field()
    owner_groups = groups.field()
    viewer_groups = groups.field()

    # Whoever administers a cluster has root on its hosts, and local hosts share the console's kernel.
    superuser_only = models.BooleanField(default=False, editable=False)
    # Set when the first host is about to be changed. From then on the cluster's layout is fixed.
    build_started = models.BooleanField(default=False, editable=False)
    #: The provider's own secrets, such as the engine's certificate authorities.
    provider_secrets = SecretField(editable=False)
    add_ons_digest = models.CharField(max_length=64, default="", editable=False)
    #: The Helm releases that were uninstalled, which a restore may bring back.
    removed_releases = models.JSONField(default=list, editable=False)
    steps = models.JSONField(default=list, editable=False)

    stored_connection = SecretField(editable=False)
    # Lets the watcher see that a connection changed without decrypting it.
    connection_digest = models.CharField(max_length=64, default="", editable=False)
    api_endpoint = models.TextField("API endpoint", default="", editable=False)
    ca_cert = models.TextField("CA certificate", default="", editable=False)

    #: The uid of its kube-system namespace, and since when this record has pointed at that cluster.
    identity = models.CharField(max_length=64, default="", editable=False)
    identified_at = models.DateTimeField(null=True, editable=False)
    #: The name of the tenant's other record of the same cluster. This one then does not change its nodes.
    duplicate_of = models.CharField(max_length=253, default="", editable=False)

    running_version = models.CharField(max_length=100, default="", editable=False)
    component_statuses = models.JSONField(default=list, editable=False)
    capacity = models.JSONField(default=dict, editable=False)
    allocatable = models.JSONField(default=dict, editable=False)
    requested = models.JSONField(default=dict, editable=False)
    limits = models.JSONField(default=dict, editable=False)
    node_count = models.PositiveIntegerField(default=0, editable=False)
    ready_node_count = models.PositiveIntegerField(default=0, editable=False)
    #: The address of a Ready worker, at which node ports are shown.
    endpoint_address = models.CharField(max_length=253, default="", editable=False)
    #: Set while the watcher cannot list its Services and Ingresses.
    endpoints_are_stale = models.BooleanField(default=False, editable=False)

    class Meta(TenantResource.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="cluster_name")]
        indexes = [
            models.Index(fields=["name", "uid"], name="clusters_by_name"),
            models.Index(fields=["phase", "tenant"], name="clusters_by_phase"),
            models.Index(fields=["phase"], condition=~models.Q(phase="Ready"), name="clusters_not_ready"),
        ]

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return user.is_staff or ClusterTemplate.objects.usable_by(user).exists()

    def may_revoke_access(self) -> bool:
        """Its reconciler locks it all the time, and that must not preempt an apply."""
        without_people = Q(**{field: [] for field in PEOPLE_FIELDS})
        return bool(origin.current.get()) and Cluster.objects.filter(pk=self.pk).exclude(without_people).exists()

    def fill_defaults(self, change: Change) -> None:
        self.normalize_roles()
        if not change.old:
            self.conditions = merge([], [Condition(type, None, "Pending") for type in CONDITIONS])

    def admit(self, change: Change) -> None:
        old: Cluster | None = change.old
        self.admit_roles(change)
        if old and self.changed_from(old) and self.changes_only_roles(old):
            return  # nothing else may stand in the way of a revocation
        refuse_other_tenants(self, change, "group", "template")
        if old and old.group_id != self.group_id and change.actor and not change.actor.is_staff:
            change.refuse("group", "Only an administrator can change where its hosts come from.")
        self._admit_provider(change)
        self.admit_template(change)
        if old is None:
            self.require_template_for_new(change, is_owned=bool(self.provider_name) and self.is_owned)
        elif old.is_bound_to_template(change.actor) and not change.problems:
            changed = self.changed_from(old) - FREE_OF_TEMPLATE - {"template_revision", "template_variables"}
            if change.actor and change.actor.is_staff and self.template_id:
                changed.discard("template")
            for field in sorted(changed):
                change.refuse(field, old.why_bound)
        elif old.template_id != self.template_id and change.actor and not change.actor.is_staff:
            change.refuse("template", "Only an administrator can put an existing cluster under a template.")

    def _admit_provider(self, change: Change) -> None:
        if not self.provider_name:
            change.refuse("provider_name", f"Give exactly one of {', '.join(self.PROVIDERS)}.")
        elif change.old and change.old.provider_name != self.provider_name:
            change.refuse("provider_name", "A cluster's provider cannot be changed after creation.")
        else:
            with change.collecting():
                self.provider.admit(self, change)

    def admit_deletion(self, actor: User | None) -> None:
        if self.is_being_taken_over:
            raise Conflict("It is being taken over. Finish the takeover, or roll it back.")

    def compute_phase(self) -> str:
        provisioned, ready = self.condition("Provisioned"), self.condition("Ready")
        if self.custody or self.restore:
            return self.custody or "Restoring"
        if not provisioned.status:
            return {"WaitingForNodes": "Waiting", BLOCKED: "Failed"}.get(provisioned.reason, "Provisioning")
        if self.duplicate_of:
            return "Failed"
        if not ready.status:
            return "Connecting" if ready.status is None else "Unavailable"
        if self.condition("Updating").status:
            return "Updating"
        return "Degraded" if self.serving_fault else "Ready"

    @property
    def stale_causes(self) -> list[str]:
        """Why its status is out of date. Empty while it is unavailable, since that explains more."""
        if self.condition("Ready").status is False:
            return []
        return [condition["message"] for condition in self.conditions if condition["reason"] == STALE]

    @property
    def status_message(self) -> str:
        if self.duplicate_of:
            return self.condition("Ready").message
        if self.state == "Degraded":
            return self.serving_fault
        return super().status_message or next(iter(self.stale_causes), "")

    @property
    def provider(self) -> "Provider":
        from . import providers

        return providers.named(self.provider_name)

    @property
    def credential_provider(self) -> "Provider":
        """A takeover does not change it, so the kubeconfigs that were issued before keep working."""
        from . import providers

        return providers.named(self.IMPORTED if self.stored_inheritance else self.provider_name)

    @property
    def provider_facts(self) -> list[tuple[str, str]]:
        return self.provider.facts(self)

    @property
    def rke(self) -> RKEConfig:
        return RKEConfig.model_validate(self.rke_config or {})

    @property
    def registry_logins(self) -> dict[str, tuple[str, str]]:
        """The user name and password for each private registry."""
        return {name: (user, password) for name, (user, password) in unpack(self.registry_passwords).items()}

    @property
    def uses_engine(self) -> bool:
        return self.provider_name == self.ENGINE

    @property
    def is_owned(self) -> bool:
        """Whether deleting the record also destroys the cluster."""
        return self.provider.owns(self)

    @property
    def is_built(self) -> bool:
        return self.uses_engine and bool(self.condition("Provisioned").status)

    @property
    def hidden_tabs(self) -> tuple[str, ...]:
        if self.uses_engine:
            return ("takeover",)
        if self.provider_name == self.IMPORTED:
            return ENGINE_TABS
        return (*ENGINE_TABS, "takeover", "nodepools")  # a remote cluster's pools are in its settings

    @property
    def connection(self) -> Connection | None:
        return Connection.model_validate_json(self.stored_connection) if self.stored_connection else None

    @property
    def bars(self) -> list[quantities.Bar]:
        return quantities.bars(self.requested, self.allocatable, self.limits)

    @property
    def skips_tls_verification(self) -> bool:
        connection = self.connection
        return bool(connection and connection.insecure)

    @property
    def is_unmanaged(self) -> bool:
        return bool(self.custody)

    @property
    def delete_verb(self) -> str:
        if self.custody:
            return "Forget"
        return "Delete" if self.is_owned else "Detach"

    @property
    def deletion_warning(self) -> str:
        if self.custody:
            return "This console forgets the cluster and its keys. The cluster, its machines and its snapshots stay."
        if self.is_owned:
            return "The cluster, all that runs in it and all that is stored on its machines will be lost."
        return "Moorage forgets the cluster and its kubeconfig. The cluster itself keeps running, with its add-ons."


class ClusterPart(InCluster, Reconciled):
    """A resource that lives below a cluster."""

    parent_field = "cluster"
    name_scope = ("cluster",)
    path_to_cluster = "cluster__"
    display_related: ClassVar[tuple[str, ...]] = ("tenant", "cluster__tenant")
    reserved_for_superusers = Q(cluster__superuser_only=True)

    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="%(class)ss")

    class Meta(TenantResource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="%(class)s_name")]

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return True  # the right to "fill" the cluster is checked instead


class ConsoleKey(models.Model):
    """One of the console's own key pairs. It is in the database so that all replicas share it."""

    purpose = models.CharField(max_length=32, primary_key=True)
    certificate = models.TextField()
    key = SecretField()

    def __str__(self) -> str:
        return self.purpose


def refuse_other_tenants(obj: TenantResource, change: Change, *fields: str) -> None:
    """Refuse references to another tenant's objects, which the admin's forms offer to a superuser."""
    for field in fields:
        uid = obj.serializable_value(field)
        if uid and change.is_valid(field) and not (change.old and change.old.serializable_value(field) == uid):
            target = getattr(obj, field)
            if target.tenant_id != obj.tenant_id:
                change.refuse(field, no_such(target.noun(), target))
