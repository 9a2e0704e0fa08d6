import textwrap

import pytest
from django.utils import timezone

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection, Proxy
from clusters.models import AccessGrant, Cluster
from clusters.pki import certificates
from console.core.resource import writes
from console.core.values.problems import Invalid
from tests.support.world import errors, kubeconfig_text

MIXED = """\
apiVersion: v1
kind: Config
current-context: ""
clusters:
  - name: one
    cluster: {server: "https://one.invalid:6443", tls-server-name: api.example.org}
contexts:
  - {name: "ops@arn:example/one", context: {cluster: one, user: by-token}}
  - {name: by-program, context: {cluster: one, user: by-program}}
  - {name: by-file, context: {cluster: one, user: by-file}}
  - {name: by-token-file, context: {cluster: one, user: by-token-file}}
  - {name: dangling, context: {cluster: gone, user: by-token}}
users:
  - {name: by-token, user: {token: 0012.30}}
  - {name: by-program, user: {exec: {command: touch, args: [RAN]}}}
  - {name: by-file, user: {client-certificate: certs/me.crt, client-key: certs/me.key}}
  - {name: by-token-file, user: {tokenFile: /etc/hostname}}
"""
GOOD = "ops@arn:example/one"


def refusal(text, context=""):
    with pytest.raises(Invalid) as caught:
        kubeconfig.read(text, context)
    [problem] = caught.value.problems
    return problem


def test_the_contexts_are_listed_if_none_is_chosen():
    problem = refusal(MIXED)
    assert problem.field == "kube_context"
    assert f"'{GOOD}', 'by-program', 'by-file', 'by-token-file', 'dangling'" in problem.message


@pytest.mark.parametrize(
    "saved",
    [
        MIXED,
        MIXED.replace("\n", "\r\n"),
        "\ufeff" + MIXED,
        f"# mine\n---\n{MIXED}---\n",
        MIXED.replace("name: dangling", "name: 👩‍💻 Zoë"),
        textwrap.indent(MIXED, "  "),
        MIXED.replace("token: 0012.30", "token: '0012.30', exec: null, tokenFile: ''"),
        MIXED.replace("https://one.invalid:6443", "HTTPS://One.Invalid:6443/ "),
        MIXED.replace("api.example.org", "api.example.org, insecure-skip-tls-verify: 'False'"),
    ],
)
def test_a_valid_context_is_read_however_the_file_was_saved(saved):
    expected = Connection(server="https://one.invalid:6443", tls_server_name="api.example.org", token="0012.30")
    assert kubeconfig.read(saved, GOOD) == (GOOD, expected)


@pytest.mark.parametrize(
    ("context", "words"),
    [
        ("by-program", "kind: ServiceAccount"),
        ("by-file", "kubectl config view --raw --flatten"),
        ("by-token-file", "put the token itself"),
        ("dangling", "names the cluster 'gone'"),
        ("by-progam", "Did you mean 'by-program'?"),
    ],
)
def test_no_program_runs_no_file_is_read_and_the_message_says_what_to_do(context, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert words in refusal(MIXED, context).message
    assert not list(tmp_path.iterdir())


def with_certificate(certificate, key):
    credential = {"client-certificate-data": kubeconfig.encode(certificate), "client-key-data": kubeconfig.encode(key)}
    return kubeconfig.write("c", Connection(server="https://c.invalid"), "u", credential)


AUTHORITY = certificates.new_authority("test")
BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("hello", "not a kubeconfig"),
        ("contexts: 3", "must be a list"),
        ("a: [", "not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: 1\na: 2", "appears twice"),
        ("[" * 5000, "nested more than 40"),
        ("a: &a [*a]", "nested more than 40"),
        (BOMB, "more than 100,000 values"),
        ("#" * 2_000_000, "larger than 1 MiB"),
        (kubeconfig_text("http://plain.invalid"), "must use https"),
        (kubeconfig_text("https://user:pw@c.invalid"), "must be a URL"),
        (kubeconfig_text("https://c.invalid:99999"), "must be a URL"),
        (kubeconfig_text("https://10.0.0.256"), "must be a URL"),
        (kubeconfig_text().replace("user: ops@far", "user:"), "names no user"),
        (kubeconfig_text(proxy=Proxy(url="ftp://p.invalid")), "http, https or socks5"),
        (kubeconfig_text(proxy=Proxy(url="http://me:pass/word@p.invalid")), "http, https or socks5"),
        (kubeconfig_text(token="two\nlines"), "one word"),
        (kubeconfig_text(token="REDACTED"), "--raw"),
        (kubeconfig_text(token=""), "neither a token nor"),
        (kubeconfig_text(ca="nonsense"), "must be PEM"),
        (kubeconfig_text(ca=AUTHORITY.key), "holds no certificate"),
        (kubeconfig_text(ca=AUTHORITY.certificate, insecure=True), "Remove one"),
        (with_certificate(AUTHORITY.certificate, ""), "one is missing"),
        (with_certificate(AUTHORITY.certificate, certificates.new_key()), "do not belong together"),
    ],
    ids=lambda value: value[:24] if len(value) < 40 else "",
)
def test_each_fault_has_its_own_message(text, words):
    assert words in refusal(text).message


def test_a_yaml_error_has_its_line_in_the_api(world):
    answer = world.admin.try_create("clusters/", "c", importedConfig={"kubeconfig": "a: 1\nb: 2\nb: 3"})
    assert answer.json()["errors"][0]["line"] == 3


def test_only_a_superuser_imports_from_the_consoles_own_machine(world):
    config = {"kubeconfig": kubeconfig_text("https://127.0.0.1:1")}
    assert (
        "own machine"
        in errors(world.admin.try_create("clusters/", "c", importedConfig=config))["spec.importedConfig.kubeconfig"]
    )
    world.root.create("clusters/", "c", importedConfig=config)
    assert world.admin.patch("clusters/c/", description="still fine").status_code == 200
    assert errors(
        world.admin.patch("clusters/c/", importedConfig={"kubeconfig": kubeconfig_text("https://127.0.0.1:2")})
    )


@pytest.mark.slow
def test_a_new_kubeconfig_brings_its_own_context_but_cannot_strand_downloaded_ones(world):
    def replace_with(server, context):
        text = kubeconfig_text(server).replace("far", context)
        return world.admin.patch("clusters/c/", importedConfig={"kubeconfig": text})

    world.admin.create("clusters/", "c", importedConfig={"kubeconfig": kubeconfig_text()})
    assert replace_with("https://two.invalid", "second").json()["spec"]["importedConfig"] == {"context": "second"}
    grant = AccessGrant(cluster=Cluster.objects.get(), name="ada", user=world.admin.user, last_issued_at=timezone.now())
    writes.save(None, grant)
    assert "Revoke the access grants" in str(errors(replace_with("https://three.invalid", "third")))

    assert world.admin.api("DELETE", "clusters/c/").status_code == 202
    assert replace_with("https://two.invalid", "renewed").status_code == 200
    assert world.admin.patch("clusters/c/", description="too late").status_code == 409
