"""The API of node drivers, credentials and node templates."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any, cast

from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import RootModel
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.declared import check_query
from console.core.api.serializers import (
    Flag,
    Object,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    TextMap,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from console.core.models import Resource
from console.core.resource import writes
from console.core.values.nested import Trait
from console.core.values.problems import Invalid, Problem
from nodes.drivers import registry
from nodes.drivers.base import Driver
from nodes.models import CloudCredential, NodeDriver, NodeTemplate
from nodes.templates import checks, rotation


class NodeDriverSpec(StrictSerializer):
    displayName = Text(source="display_name")
    description = Text()
    url = Text(source="download_url", help_text="A docker-machine plug-in: a bare binary, a tar or a zip.")
    checksum = Text(help_text="The download's, in hex. Its length selects MD5, SHA-1, SHA-256 or SHA-512.")
    whitelistDomains = TextList(source="whitelist_domains", help_text="Allowed for the download and its redirects.")
    uiUrl = Text(source="ui_url", help_text="Shown as a link, and never loaded.")
    externalId = Text(source="external_id", help_text="Your own reference, which search finds.")
    builtin = Flag(read_only=True)
    active = Flag()


class NodeDriverSerializer(ResourceSerializer):
    spec = NodeDriverSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class NodeDriverViewSet(Creatable, ReconciledViewSet):
    model = NodeDriver
    serializer_class = NodeDriverSerializer


CHOSEN = OpenApiParameter(
    "chosen",
    {"type": "object", "additionalProperties": {"type": "string"}},
    style="form",
    explode=True,
    description="One parameter per setting.",
)


class PluginSettings(RootModel[dict[str, str | int | bool | list[str]]]):
    """A plug-in declares its settings only once it is installed, as flags of these types."""


def _settings_of_any_driver(attribute: str) -> Any:
    schemas = dict.fromkeys(filter(None, (getattr(driver, attribute, None) for driver in registry.built_in())))
    return reduce(or_, [*schemas, PluginSettings])


class DriverChoice(StrictSerializer):
    def get_fields(self) -> dict[str, Any]:
        return {"value": Text(), "label": Text()}  # a serializer has an attribute of its own called `label`


class DriverChoices(StrictSerializer):
    choices = DriverChoice(many=True)
    error = Text(help_text="Why the provider gave none.")


class CloudCredentialSpec(TenantSpec):
    description = Text()
    driver = Reference(NodeDriver)
    config = Object(
        lambda: _settings_of_any_driver("credential_schema"),
        help_text="What the driver declares. Secrets are write-only, and giving one replaces them all.",
    )


class CloudCredentialStatus(ReconciledStatus):
    lastChecked = Time(source="checked_at")


class CloudCredentialSerializer(ResourceSerializer):
    spec = CloudCredentialSpec(source="*")
    status = CloudCredentialStatus(source="*", read_only=True)


class CloudCredentialViewSet(Creatable, ReconciledViewSet):
    model = CloudCredential
    serializer_class = CloudCredentialSerializer

    def _write(self, obj: Resource, wanted: Callable[[Resource], Any]) -> Any:
        """Verify a rotation with the provider before the tenant's lock is taken."""
        if not obj._state.adding:
            with writes.dry_run():
                edited = self.serializer.write(self.user, self.scope.get(self.kwargs["name"]), wanted)
            if refusal := rotation.why_refused(cast(CloudCredential, edited)):
                raise Invalid(Problem("spec.config", refusal))
        return super()._write(obj, wanted)

    @extend_schema(request=None, responses={200: CloudCredentialSerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, **_: Any) -> Response:
        """Test the credential now. The result is in its condition Ready."""
        return Response(self.get_serializer(checks.test_credential(self.user, self.get_object())).data)

    @extend_schema(parameters=[CHOSEN], responses={200: serializers.DictField(child=DriverChoices())})
    @action(detail=True)
    def choices(self, request: Request, **_: Any) -> Response:
        """List the provider's choices for a template's settings. Pass those chosen so far, as in `?region=`."""
        credential = self.get_object()
        driver = credential.driver.implementation
        picked = driver.config_schema.declared(Trait.PICKED) if isinstance(driver, Driver) else {}
        check_query(request.query_params, {name: {} for name in ("tenant", *picked)})
        return Response(checks.choices(self.user, credential, request.query_params.dict()))


class NodeTemplateSpec(TenantSpec):
    displayName = Text(source="display_name")
    description = Text()
    driver = Reference(NodeDriver)
    cloudCredentialName = Reference(CloudCredential, source="credential")
    config = Object(
        lambda: _settings_of_any_driver("config_schema"),
        help_text="The settings that the driver declares. Its secrets are write-only.",
    )
    authCertificateAuthority = Text(source="auth_certificate_authority")
    authKey = Text(source="auth_key", write_only=True)
    engineInstallURL = Text(source="engine_install_url")
    dockerVersion = Text(source="docker_version")
    engineOpt = TextMap(source="engine_opt")
    engineEnv = TextMap(source="engine_env")
    engineLabel = TextMap(source="engine_label")
    engineStorageDriver = Text(source="engine_storage_driver")
    engineRegistryMirror = TextList(source="engine_registry_mirror")
    engineInsecureRegistry = TextList(source="engine_insecure_registry")
    useInternalIpAddress = Flag(source="use_internal_ip_address")


class NodeTemplateStatus(ReconciledStatus):
    lastChecked = Time(source="checked_at")
    orphans = TextList(allow_null=True, help_text="Machines with Moorage's tag and no node. Null if not known.")


class NodeTemplateSerializer(ResourceSerializer):
    spec = NodeTemplateSpec(source="*")
    status = NodeTemplateStatus(source="*", read_only=True)


class NodeTemplateViewSet(Creatable, ReconciledViewSet):
    model = NodeTemplate
    serializer_class = NodeTemplateSerializer

    @extend_schema(request=None, responses={202: NodeTemplateSerializer})
    @action(detail=True, methods=["post"])
    def sweep(self, request: Request, **_: Any) -> Response:
        """Check the settings with the provider again, and look for orphaned machines."""
        return self.accepted(checks.check_again(self.user, self.get_object()))
