"""Which console a command reaches, as whom, and how far it trusts it."""

import hashlib
import ssl

import httpx2 as httpx
import pytest

from console.core.values.problems import no_such
from console.environment import TLS_PORT_OFFSET
from tests.console.site.apply.helpers import manifest
from tests.support.waiting import free_port

pytestmark = pytest.mark.lab


def log_in(shell, url, flags=""):
    return shell.logged_out().ok(f"login {url} {flags}", stdin=shell.variables["MOORAGE_TOKEN"] + "\r\n")


def test_two_variables_are_enough_and_it_loads_no_django_and_writes_no_file(shell):
    traced = shell.with_variables(PYTHONPROFILEIMPORTTIME="1")
    result = traced.run("apply -f - --wait", stdin=manifest("Project", "shop"))
    modules = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert (result.stdout, "click" in modules) == ("Project shop created\n", True)
    assert modules.isdisjoint({"django", "rest_framework", "psycopg", "pydantic", "clusters", "nodes", "tenancy"})
    assert list((shell.folder / "home").iterdir()) == []
    assert shell.with_variables(HOME=None).ok("get projects -o name") == ["project/shop"]


def test_logins_are_private_contexts_of_which_one_is_current(server, tenant, shell, member):
    laptop = shell.logged_out()
    log_in(shell, server.url, "--name boss")
    log_in(member, f"{server.url}/api/v1/", "--name mel")
    assert (shell.folder / "home/.config/moorage/contexts.json").stat().st_mode & 0o777 == 0o600
    assert [line.split()[:2] for line in laptop.ok("context")[1:]] == [["boss", server.url], ["*", "mel"]]
    assert f"User: {tenant}-mel" in laptop.ok("whoami")
    assert f"User: {tenant}" in laptop.ok("--context boss whoami")
    assert f"User: {tenant}" in laptop.with_variables(MOORAGE_CONTEXT="boss").ok("whoami")
    assert f"User: {tenant}" in shell.ok("whoami")  # the variables come before the current context
    laptop.ok("context use boss")
    assert "(context boss)" in laptop.run("apply -f -", stdin=manifest("Project", "shop")).stderr
    laptop.ok("logout")
    assert "No context is current" in laptop.fails(2, "apply -f -", stdin=manifest("Project", "web"))
    assert "Choose from mel" in laptop.fails(2, "logout boss")


def test_a_token_that_is_refused_is_not_saved(server, shell):
    assert "refused the token" in shell.logged_out().fails(4, f"login {server.url}", stdin="moorage_wrong\n")
    assert list((shell.folder / "home").iterdir()) == []


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"MOORAGE_TOKEN": ""}, "MOORAGE_SERVER is set, and MOORAGE_TOKEN is not"),
        ({"MOORAGE_SERVER": None}, "MOORAGE_TOKEN is set, and MOORAGE_SERVER is not"),
        ({"MOORAGE_SERVER": "", "MOORAGE_TOKEN": ""}, "This machine has no console"),
        ({"MOORAGE_SERVER": "http://console.invalid"}, "would get your token unencrypted"),
        ({"MOORAGE_TOKEN": "Bearer moorage_x"}, "holds a space"),
        ({"MOORAGE_CONTEXT": "prod"}, "Unset one"),
    ],
)
def test_a_pipeline_with_wrong_variables_fails_and_makes_no_home(shell, variables, message):
    assert message in shell.with_variables(**variables).fails(2, "diff -f -", stdin=manifest("Project", "shop"))
    assert list((shell.folder / "home").iterdir()) == []


def test_a_console_that_is_down_has_an_exit_code_of_its_own(shell):
    nowhere = shell.with_variables(MOORAGE_SERVER=f"http://127.0.0.1:{free_port()}")
    for line in ("get clusters", "get clusters -w", "diff -f -", "wait cluster/prod", "drain node/prod/a"):
        assert "Connection refused" in nowhere.fails(5, line, stdin=manifest("Project", "shop"))


def test_a_console_s_own_authority_is_trusted_only_when_it_is_named(server, tenant, shell):
    url, ca = f"https://127.0.0.1:{server.port + TLS_PORT_OFFSET}", httpx.get(f"{server.url}/ca.crt").text
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(ca)).digest().hex(":").upper()
    secure, laptop, token = (
        shell.with_variables(MOORAGE_SERVER=url),
        shell.logged_out(),
        shell.variables["MOORAGE_TOKEN"],
    )
    shell.write("ca.crt", ca.replace("\n", "\r\n"))
    assert "Cannot verify the certificate" in secure.fails(5, "whoami")
    for given in (ca, "ca.crt"):
        assert f"User: {tenant}" in secure.with_variables(MOORAGE_CA=given).ok("whoami")
    assert fingerprint in laptop.fails(5, f"login {url}", stdin=token)
    assert "another fingerprint" in laptop.fails(5, f"login {url} --ca-fingerprint {'0' * 64}", stdin=token)
    for flags in (f"--ca-fingerprint {fingerprint}", "--ca-file ca.crt"):
        log_in(shell, url, flags)
        assert f"Console: {url}" in laptop.ok("whoami")
        laptop.ok("logout")
    assert "does not speak TLS" in laptop.fails(5, f"login https://127.0.0.1:{server.port}", stdin=token)


def test_local_goes_to_this_machine_s_database_in_spite_of_a_login(server, tenant, shell):
    elsewhere = {"MOORAGE_SERVER": f"http://127.0.0.1:{free_port()}", "MOORAGE_TOKEN": "moorage_unused"}
    local, flags = shell.with_variables(**server.environment | elsewhere), f"--local --user {tenant} --set s --prune"
    shell.apply(manifest("Project", "old"), flags="--set s")
    drift = local.run(f"diff -f - {flags}", stdin=manifest("Project", "shop"))
    assert (drift.returncode, drift.stdout.splitlines()[-1]) == (1, "Project old would be pruned")
    lines = local.apply(manifest("Project", "shop"), flags=f"{flags} --wait")
    assert (lines, shell.ok("get projects -o name")) == (
        ["Project shop created", "Project old pruned"],
        ["project/shop"],
    )
    assert "takes no --local" in local.fails(2, "get projects --local")
    assert "--user is for --local" in shell.fails(2, "apply -f - --user admin")


def test_a_superuser_chooses_the_tenant_and_nobody_else_does(server, tenant, shell):
    root = shell.with_variables(MOORAGE_TOKEN=server.token("admin"))
    root.apply(manifest("Project", "theirs"), flags=f"--tenant {tenant}")
    assert shell.ok("get projects -o name") == root.ok(f"--tenant {tenant} get projects -o name") == ["project/theirs"]
    assert no_such("project", "theirs") in root.fails(3, "delete project theirs")
    assert no_such("tenant", "default") in shell.fails(3, "get projects --tenant default")
