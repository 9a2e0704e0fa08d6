"""The pure parts of a rehearsal. tests/lab/engine/test_rehearsal.py runs real ones."""

import pytest

from nodes.engine.components.base import flags_of
from nodes.engine.rehearsal import flags, objects
from tests.support.engine import units


@pytest.mark.parametrize("value", ["plain", 'a "b" \\ c', "$HOME 100% $$ %%", "a=b, ü"])
def test_flags_are_read_back_from_a_unit_as_they_were_given(value):
    assert (
        flags_of(units("kubeAPI", {"oidc_username_prefix": value})["kube-apiserver"])["oidc-username-prefix"] == value
    )


def test_the_copy_gets_no_file_that_could_name_a_program_or_that_only_hosts_have():
    hook = "/etc/moorage/files/kube-apiserver/hook.yaml"
    given = {"audit-webhook-config-file": hook, "oidc-ca-file": "/etc/theirs.pem", "token-auth-file": hook, "v": "2"}
    assert {"token-auth-file", "v"} == flags.of_api_server(given, [hook]).keys() & given.keys()


def test_the_deprecated_apis_that_were_called_are_read_from_the_metrics():
    metrics = (
        "# HELP apiserver_requested_deprecated_apis [STABLE] Gauge\n"
        'apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",version="v1"} 1\n'
        'apiserver_requested_deprecated_apis{group="batch",resource="cronjobs",version="v1beta1"} 1\n'
        'apiserver_request_total{group="apps",resource="deployments",version="v1"} 7\n'
    )
    assert objects.deprecated_in(metrics) == [("v1", "endpoints"), ("batch/v1beta1", "cronjobs")]


def test_only_paths_that_the_copy_lacks_are_left_out():
    given = {
        "runtime-config": "batch/v1=false",
        "etcd-prefix": "/registry",
        "tls-sni-cert-key": "/ours.crt,/ours.key",
        "kubelet-certificate-authority": "/theirs.crt",
        "authentication-config": "/theirs.yaml",
        "token-auth-file": "tokens.csv",
    }
    assert flags.left_out(given, {"/ours.crt", "/ours.key"}) == list(given)[3:]
