"""Which public endpoints a Service, an Ingress or a pod has."""

import pytest
from lightkube.resources.core_v1 import Pod, Service
from lightkube.resources.networking_v1 import Ingress

from clusters.endpoints import rules
from clusters.models import PublicEndpoint

META = {"name": "web", "namespace": "shop", "generation": 1}

ASSIGNED = {"loadBalancer": {"ingress": [{"ip": "192.0.2.1", "hostname": "lb.example.org"}, {"ip": "192.0.2.2"}]}}


def test_a_service_has_node_ports_or_a_load_balancers_addresses():
    def endpoints(type, status):
        ports = [{"port": 443, "nodePort": 30443}, {"port": 53, "nodePort": 30053, "protocol": "UDP"}]
        service = Service.from_dict({"metadata": META, "spec": {"type": type, "ports": ports}, "status": status})
        return [(endpoint.port, endpoint.scheme, endpoint.own_addresses) for endpoint in rules.of_service(service)]

    addresses = ("lb.example.org", "192.0.2.2")
    assert endpoints("NodePort", {}) == [(30443, "https", ()), (30053, "", ())]
    assert endpoints("LoadBalancer", ASSIGNED) == [(443, "https", addresses), (53, "", addresses)]
    assert endpoints("LoadBalancer", {}) == endpoints("ClusterIP", {}) == []


def test_an_ingress_has_an_endpoint_for_each_path_once_it_has_an_address():
    backend = {"service": {"name": "front", "port": {"number": 80}}}

    def endpoints(status, **spec):
        ingress = Ingress.from_dict({"metadata": META, "spec": spec, "status": status})
        return [
            (endpoint.hostname, endpoint.path, endpoint.port, endpoint.protocol)
            for endpoint in rules.of_ingress(ingress)
        ]

    paths = {"paths": [{"path": "/a", "pathType": "Prefix", "backend": backend}]}
    hosts = ("safe.example.org", "plain.example.org", "x.apps.example.org", "")
    spec = {
        "rules": [{"host": host, "http": paths} for host in hosts],
        "tls": [{"hosts": [hosts[0], "*.apps.example.org"]}],
    }
    assert endpoints({}, **spec) == []
    assert endpoints(ASSIGNED, **spec) == [
        (hosts[0], "/a", 443, "HTTPS"),
        (hosts[1], "/a", 80, "HTTP"),
        (hosts[2], "/a", 443, "HTTPS"),
        ("", "/a", 80, "HTTP"),
        ("", "/a", 443, "HTTPS"),
    ]
    assert endpoints(ASSIGNED, defaultBackend=backend) == [("", "", 80, "HTTP"), ("", "", 443, "HTTPS")]


def test_only_a_running_pod_has_host_ports():
    def endpoints(phase, **meta):
        ports = [{"containerPort": 80, "hostPort": 81}, {"containerPort": 80, "hostPort": 82, "hostIP": "192.0.2.9"}]
        spec = {"nodeName": "n", "containers": [{"name": "c", "ports": [*ports, {"containerPort": 83}]}]}
        obj = Pod.from_dict({"metadata": META | meta, "spec": spec, "status": {"phase": phase}})
        return [(endpoint.port, endpoint.own_addresses) for endpoint in rules.of_pod(obj)]

    assert endpoints("Running") == [(81, ()), (82, ("192.0.2.9",))]
    assert endpoints("Pending") == endpoints("Running", deletionTimestamp="2030-01-01T00:00:00Z") == []


@pytest.mark.parametrize(
    ("host", "path", "url"),
    [
        ("2001:db8::1", "", "http://[2001:db8::1]:8080/"),
        ("shop.example.org", '/a b"<?#', "http://shop.example.org:8080/a%20b%22%3C%3F%23"),
        ("*.example.org", "/", ""),
        ("shop.example.org@elsewhere.example/", "", ""),
    ],
)
def test_a_link_leads_only_where_its_text_says(host, path, url):
    endpoint = PublicEndpoint(source="LoadBalancer", own_addresses=[host], port=8080, scheme="http", path=path)
    assert [link for _, link in endpoint.links] == [url]
