from console.core.api.serializers import Flag, Reference, TenantSpec, Text

from ..models import NodeTemplate


class RolesSpec(TenantSpec):
    clusterName = Text(source="parent_name")
    displayName = Text(source="display_name")
    etcd = Flag()
    controlPlane = Flag(source="control_plane")
    worker = Flag()
    loadBalancer = Flag(source="load_balancer", help_text="Needs the cluster's `rkeConfig.loadBalancerVip`.")
    nodeTemplateName = Reference(NodeTemplate, source="template")
