"""The options that several commands share, and the completion of their values."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click

from console.client import logins
from console.client.errors import Failure, Misuse
from console.client.session import Session
from console.client.targets import Selection
from console.client.waiting import parse_duration

COMPLETION_SECONDS = 3
DEFAULT_TIMEOUT = "30m"

Decorator = Callable[[Any], Any]


def not_empty(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """An empty value is probably an unset variable in a script, and must not mean "all" or "the default"."""
    values = value if isinstance(value, tuple) else [value]
    if not context.resilient_parsing and any(isinstance(each, str) and not each.strip() for each in values):
        raise Misuse(f"{parameter.opts[-1]} is empty. Give it a value, or leave it out.")
    return value


def text(*names: str, help: str, **settings: Any) -> Decorator:
    return click.option(*names, help=help, callback=not_empty, **settings)


def flag(*names: str, help: str) -> Decorator:
    return click.option(*names, is_flag=True, help=help)


def combined(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def open_session(context: str | None, tenant: str | None) -> Session:
    return Session(*logins.choose(context), tenant)


def completing(find: Callable[[click.Context, str], Iterable[str]]) -> Any:
    """A console that is down completes nothing, and prints nothing."""

    def complete(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
        try:
            return [word for word in find(context, start) if word.startswith(start)]
        except Failure:
            return []

    return complete


def _completion_session(context: click.Context) -> Session:
    session = open_session(context.params.get("context"), context.params.get("tenant"))
    session.connection.read_seconds = COMPLETION_SECONDS
    return session


@completing
def context_names(context: click.Context, start: str) -> Iterable[str]:
    return logins.Contexts.read().logins


@completing
def object_names(context: click.Context, start: str) -> Iterable[str]:
    session, words = _completion_session(context), context.params.get("words") or ()
    if "/" in start:
        word = start.partition("/")[0]
        [listed] = Selection([word]).targets(session)
        return (f"{word}/{str(session.target_of(obj)).partition('/')[2]}" for obj in session.items(listed))
    if not words or "/" in words[0]:
        return (kind.plural for kind in session.kinds)
    listed = Selection(words[:1], context.params.get("parent")).targets(session)[0]
    return (obj["metadata"]["name"] for obj in session.items(listed, search=start))


@completing
def parent_names(context: click.Context, start: str) -> Iterable[str]:
    session = _completion_session(context)
    words = [*(context.params.get("words") or ()), *context.args]
    parents = {kind.parent_plural for kind in ([session.kind(words[0].partition("/")[0])] if words else session.kinds)}
    lists = [target for plural in sorted(filter(None, parents)) for target in Selection([plural]).targets(session)]
    return (obj["metadata"]["name"] for target in lists for obj in session.items(target, search=start))


def with_session(function: Callable[..., Any]) -> Any:
    """Adds --context and --tenant, and passes the session as the first argument."""

    @text(
        "--context", help="the context to use (default: the current one)", metavar="NAME", shell_complete=context_names
    )
    @text("--tenant", help="for a superuser, the tenant to work in", metavar="NAME")
    @wraps(function)
    def command(context: str | None, tenant: str | None, **flags: Any) -> Any:
        return function(open_session(context, tenant), **flags)

    return command


def selection_in(flags: dict[str, Any]) -> Selection:
    return Selection(**{name: flags[name] for name in Selection.__dataclass_fields__ if name in flags})


def timeout(*names: str) -> Decorator:
    help = f"how long to wait (default: {DEFAULT_TIMEOUT})"
    return text(*names or ["--timeout"], "timeout", metavar="DURATION", help=help)


def seconds_to_wait(given: str | None, *, waits: bool = True) -> float:
    if given and not waits:
        raise Misuse("A timeout is only for waiting. Add --wait, or leave it out.")
    return parse_duration(given or DEFAULT_TIMEOUT)


def output_format(*forms: str) -> Decorator:
    return click.option("-o", "--output", "form", type=click.Choice(forms), help="the format of the output")


def files(help: str, *, required: bool = False) -> Decorator:
    names = ("-f", "--file", "--filename", "files")
    return text(*names, multiple=True, required=required, type=click.Path(readable=False), metavar="PATH", help=help)


names = combined(
    click.argument("words", nargs=-1, metavar="KIND [NAME]...", shell_complete=object_names),
    text(
        *("-n", "--namespace", "parent"),
        metavar="PARENT",
        help="the cluster or project that the objects are in",
        shell_complete=parent_names,
    ),
)
lists = combined(
    text("-l", "--selector", help="only those with these labels, as in kubectl"),
    flag("-A", "--all-namespaces", "everywhere", help="in all clusters or projects, and for a superuser all tenants"),
)
selection = combined(names, lists, files("the objects that this file or folder has; - for standard input"))
take_all = flag("--all", "take_all", help="all objects of the kind")
output_file = text(
    "--output-file", metavar="FILE", type=click.Path(), help="write to this file, which only you can read"
)
