from typing import Any

from rest_framework.serializers import ValidationError

from console.core.api.serializers import Flag, Reference, TenantSpec, Text
from nodes.models import NodeTemplate
from nodes.models.roles import NO_ROLE, ROLE_FIELDS


class RolesSpec(TenantSpec):
    clusterName = Text(source="parent_name")
    displayName = Text(source="display_name")
    etcd = Flag()
    controlPlane = Flag(source="control_plane")
    worker = Flag(help_text="True by default where no other role is.")
    loadBalancer = Flag(source="load_balancer", help_text="Needs the cluster's `rkeConfig.loadBalancerVip`.")
    nodeTemplateName = Reference(NodeTemplate, source="template")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        is_new = self.context["edited"]._state.adding
        if is_new and values.get("worker") is False and not any(values.get(role) for role in ROLE_FIELDS):
            raise ValidationError({"worker": NO_ROLE})
        return super().validate(values)
