"""Logging in and out, and choosing between consoles."""

import sys
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import click

from console.client import logins, output
from console.client.connection import offered_authority
from console.client.errors import Misuse, Untrusted
from console.client.logins import Contexts, Login
from console.client.session import Session
from console.client.storage import config_path, variable

from . import options

MAX_TOKEN_LENGTH = 4096


@click.command()
@click.argument("url")
@options.text("--name", help="the name of the context (default: the console's host and port)")
@options.text("--token", help="the token; other users of this machine can see it here, so prefer standard input")
@options.text("--ca-file", metavar="FILE", type=click.Path(), help="the authority that verifies the console")
@options.text("--ca-fingerprint", metavar="SHA256", help="trust the console's own authority if it has this fingerprint")
@options.text("--tenant", metavar="NAME", help="for a superuser, the tenant to work in by default")
def login(url: str, name: str | None, token: str | None, **flags: Any) -> None:
    """Check a token with a console, and save both as the current context. The token is asked for, or read from
    standard input or MOORAGE_TOKEN."""
    server, contexts = logins.parse_server(url), Contexts.read()
    given_name, name = name, name or urlsplit(server).netloc
    known = next((each.ca for each in contexts.logins.values() if each.server == server and each.ca), "")
    ca = _given_authority(server, flags["ca_file"], flags["ca_fingerprint"])
    candidate = Login(server, token or _read_token(server), ca or known, flags["tenant"] or "")
    try:
        found = Session(name, candidate).discovery
    except Untrusted:
        if ca:
            raise
        candidate = replace(candidate, ca=_confirmed_authority(server, has_changed=bool(known)))
        found = Session(name, candidate).discovery
    earlier = contexts.logins.get(name)
    if earlier and (earlier.server, earlier.user) != (server, found["userName"]):
        hint = "" if given_name else " Give --name to keep several."
        output.note(f"This replaces the login of {earlier.user} at {earlier.server}.{hint}")
    contexts.logins[name], contexts.current = replace(candidate, user=found["userName"]), name
    contexts.save()
    output.out(f"Logged in to {server} as {found['userName']}. The context '{name}' is saved in {config_path()}.")
    _warn_if_overridden()


def _read_token(server: str) -> str:
    """MOORAGE_TOKEN is not taken for another console than the one that MOORAGE_SERVER names."""
    is_for_this = not variable("MOORAGE_SERVER") or logins.parse_server(variable("MOORAGE_SERVER")) == server
    if variable("MOORAGE_TOKEN") and is_for_this:
        return variable("MOORAGE_TOKEN")
    if sys.stdin.isatty():
        return str(click.prompt(f"Token, from {server}/tokens/", hide_input=True, err=True)).strip()
    if token := sys.stdin.readline(MAX_TOKEN_LENGTH).removeprefix("\ufeff").strip():
        return token
    raise Misuse("Give the token on standard input, or in MOORAGE_TOKEN.")


def _given_authority(server: str, file: str | None, fingerprint: str | None) -> str:
    if file and fingerprint:
        raise Misuse("Give --ca-file or --ca-fingerprint, and not both.")
    if not server.startswith("https:"):
        if file or fingerprint:
            raise Misuse("An authority is only for an https:// address.")
        return ""
    if fingerprint:
        ca, actual = offered_authority(server)
        if _digits(fingerprint) != _digits(actual):
            raise Untrusted(f"The authority of {server} has another fingerprint than the one that you gave.")
        return ca
    given = file or variable("MOORAGE_CA")
    return logins.read_authority(given) if given else ""


def _digits(fingerprint: str) -> str:
    """Takes what openssl prints, and sha256:HEX."""
    return fingerprint.lower().rpartition("=")[2].strip().removeprefix("sha256:").replace(":", "")


def _confirmed_authority(server: str, *, has_changed: bool) -> str:
    ca, fingerprint = offered_authority(server)
    doubt = "no longer has the authority that you trusted" if has_changed else "has a certificate that is not trusted"
    text = (
        f"{server} {doubt}. It offers an authority with this SHA-256 fingerprint:\n  {fingerprint}\n"
        "Compare that with what this prints on the console's machine:\n"
        "  curl -s http://127.0.0.1:8000/ca.crt | openssl x509 -noout -fingerprint -sha256"
    )
    if not sys.stdin.isatty():
        raise Untrusted(f"{text}\nThen log in with --ca-fingerprint, or with --ca-file.")
    output.note(text)
    if not click.confirm("Are they the same?", err=True):
        raise Untrusted("The token was not sent.")
    return ca


def _warn_if_overridden() -> None:
    if names := [name for name in ("MOORAGE_SERVER", "MOORAGE_TOKEN", "MOORAGE_CONTEXT") if variable(name)]:
        output.note(f"The current context is not used until you unset {' and '.join(names)}.")


@click.command()
@click.argument("name", required=False, callback=options.not_empty, shell_complete=options.context_names)
def logout(name: str | None) -> None:
    """Forget a context, by default the current one. Its token stays valid until it expires or is deleted."""
    contexts = Contexts.read()
    name = name or variable("MOORAGE_CONTEXT") or contexts.current
    if not name:
        raise Misuse("No context is current. Name the one to forget.")
    server = contexts.get(name).server
    del contexts.logins[name]
    if contexts.current == name:  # no other takes its place, or the next write would go there unasked
        contexts.current = ""
    contexts.save()
    output.out(f"Forgot the context '{name}'. Its token is valid until you delete it at {server}/tokens/.")


@click.group(invoke_without_command=True)
@click.pass_context
def context(invocation: click.Context) -> None:
    """List the consoles that you have logged in to. A star marks the current one."""
    if invocation.invoked_subcommand:
        return
    contexts = Contexts.read()
    rows = [
        ("*" if name == contexts.current else "", name, each.server, each.user, each.tenant)
        for name, each in contexts.logins.items()
    ]
    output.out(output.table([("", "NAME", "SERVER", "USER", "TENANT"), *rows]))
    _warn_if_overridden()


@context.command()
@click.argument("name", shell_complete=options.context_names)
def use(name: str) -> None:
    """Make a context the current one."""
    contexts = Contexts.read()
    server, contexts.current = contexts.get(name).server, name
    contexts.save()
    output.out(f"Commands now go to {server}.")
    _warn_if_overridden()


@click.command()
@options.with_session
def whoami(session: Session) -> None:
    """Show the console that commands go to, and the user that they act as."""
    found = session.discovery
    facts = {"Console": session.connection.server, "Version": found["version"], "Context": session.context}
    output.out(output.as_yaml(output.without_empty(facts | {"User": found["userName"], "Tenant": found["tenantID"]})))


COMMANDS = [login, logout, context, whoami]
