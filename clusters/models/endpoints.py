"""The addresses at which a cluster's workloads can be reached from outside. Only the watcher writes them."""

import re
from urllib.parse import quote

from django.contrib.postgres.fields import ArrayField
from django.db import models

from clusters.kube.connection import url_host
from console.core.values import names

from .clusters import Cluster


class PublicEndpoint(models.Model):
    class Source(models.TextChoices):
        NODE_PORT = "NodePort", "Node port"
        LOAD_BALANCER = "LoadBalancer", "Load balancer"
        HOST_PORT = "HostPort", "Host port"
        INGRESS = "Ingress", "Ingress"

    plural = "publicendpoints"

    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="+", db_index=False)
    source = models.CharField("type", max_length=16, choices=Source)
    namespace = models.CharField(max_length=253)
    #: The Service, the Ingress or the pod that it comes from.
    owner = models.CharField(max_length=253)
    #: Empty for a node port, whose address is the cluster's `endpoint_address`.
    own_addresses = ArrayField(models.TextField(), default=list)
    port = models.PositiveIntegerField()
    protocol = models.CharField(max_length=16)
    #: http or https, or empty if a browser cannot open it.
    scheme = models.CharField(max_length=8, blank=True)
    service = models.CharField(max_length=253, blank=True)
    node_name = models.CharField("node", max_length=253, blank=True)
    hostname = models.CharField(max_length=253, blank=True)
    path = models.TextField(blank=True)

    #: A node's address. If set, a node port is shown at that node.
    via_node_address = ""

    class Meta:
        ordering = ["namespace", "owner", "source", "hostname", "path", "port", "id"]
        indexes = [models.Index(fields=["cluster", "namespace", "owner"], name="endpoint_of_owner")]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.owner}:{self.port}"

    @property
    def addresses(self) -> list[str]:
        if self.source == self.Source.NODE_PORT:
            return list(filter(None, [self.via_node_address or self.cluster.endpoint_address]))
        return list(self.own_addresses)

    @property
    def all_nodes(self) -> bool:
        return self.source == self.Source.NODE_PORT or (self.source == self.Source.INGRESS and self.cluster.uses_engine)

    @property
    def links(self) -> list[tuple[str, str]]:
        """The text and URL of each address. The URL is empty unless it leads exactly where the text says."""
        links = []
        for host in [self.hostname] if self.hostname else self.addresses:
            port = "" if (self.scheme, self.port) in (("http", 80), ("https", 443)) else f":{self.port}"
            authority = f"{url_host(host)}{port}"
            can_open = self.scheme and (names.is_dns_name(host) or re.fullmatch(r"[0-9a-fA-F:.]+", host))
            url = f"{self.scheme}://{authority}/{quote(self.path.lstrip('/'))}" if can_open else ""
            links.append(
                (f"{self.scheme}://{authority}{self.path}" if self.scheme else f"{authority}/{self.protocol}", url)
            )
        return links

    @property
    def urls(self) -> list[str]:
        return [url for _, url in self.links if url]

    @property
    def service_name(self) -> str:
        return self.service and f"{self.namespace}:{self.service}"

    @property
    def pod_name(self) -> str:
        return f"{self.namespace}:{self.owner}" if self.source == self.Source.HOST_PORT else ""

    @property
    def ingress_name(self) -> str:
        return f"{self.namespace}:{self.owner}" if self.source == self.Source.INGRESS else ""
