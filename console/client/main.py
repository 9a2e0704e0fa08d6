"""Finds the command, runs it, and turns whatever goes wrong into a message and an exit code."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import click
from click import shell_completion

from console.core.values.problems import suggestion

from . import logins, output
from .commands import access, actions, options, reading, writing
from .errors import DRIFT, Exit, Failure, Misuse
from .session import Session

COMPLETE_VARIABLE = "_MOORAGE_COMPLETE"
#: The actions that are known without a console, so that they get "log in" for an answer, and not "unknown command".
USUAL_ACTIONS = ("plan", "approve", "decline", "pause", "resume", "retry", "drain", "cordon", "uncordon")


class Commands(click.Group):
    """Its own commands, and then the actions that the console has."""

    def __init__(self, *args: Any, local: Collection[str] = (), **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.local = local

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, *rest = args
        if name in self.commands:
            return name, self.commands[name], rest
        try:
            return name, self._action(name, rest, is_completing=ctx.resilient_parsing), rest
        except Failure:
            if ctx.resilient_parsing:
                return None, None, rest
            raise

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[shell_completion.CompletionItem]:
        names = {*self.commands, *self.local}
        with suppress(Failure):
            names |= _action_names(_session_for([], is_completing=True))
        return [shell_completion.CompletionItem(name) for name in sorted(names) if name.startswith(incomplete)]

    def _action(self, name: str, arguments: list[str], *, is_completing: bool) -> click.Command:
        known = {*self.commands, *self.local, *USUAL_ACTIONS}
        if name in USUAL_ACTIONS or logins.is_configured():
            session = _session_for(arguments, is_completing=is_completing)
            if command := actions.command(session, name):
                return command
            known |= _action_names(session)
        hint = suggestion(name, known - {name}) or f" `{logins.program()} --help` lists the commands."
        raise Misuse(f"Unknown command '{name}'.{hint}")


def _session_for(arguments: list[str], *, is_completing: bool) -> Session:
    """An action's options come from the console, so --context has to be read before them."""
    context = None
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if word == "--context" or word.startswith("--context="):
            context = word.partition("=")[2] if "=" in word else following
    session = options.open_session(context, None)
    if is_completing:
        session.connection.read_seconds = options.COMPLETION_SECONDS
    return session


def _action_names(session: Session) -> set[str]:
    return {name for kind in session.kinds for name in kind.actions}


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, options, kinds and names in a shell."""
    completer: Any = shell_completion.get_completion_class(shell)
    click.echo(completer(root(), {}, logins.program(), COMPLETE_VARIABLE).source())


def root(local: Collection[str] = ()) -> Commands:
    """`local` names the commands that run on the console's machine, for completion and suggestions."""
    action = Commands(
        "action",
        subcommand_metavar="ACTION KIND NAME",
        help="Run an action that has the name of another command, such as `restore` or `token`. "
        "Every other action is a command of its own.",
    )
    commands = [*access.COMMANDS, *reading.COMMANDS, *writing.COMMANDS, action, completion]
    return Commands("moorage", commands, local=local, context_settings={"help_option_names": ["-h", "--help"]})


def run(arguments: Sequence[str], local: Collection[str] = ()) -> int:
    commands = root(local)
    try:
        if instruction := os.environ.get(COMPLETE_VARIABLE):
            return shell_completion.shell_complete(commands, {}, logins.program(), COMPLETE_VARIABLE, instruction)
        with commands.make_context(logins.program(), list(arguments)) as context:
            code = int(commands.invoke(context) or 0)
        sys.stdout.flush()
        return code
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.NoSuchOption) and error.option_name == "--user":
            output.note("--user is for --local. On a remote console, the token says who you are.")
        return Exit.USAGE
    except Failure as failure:
        output.note(f"moorage: {failure}")
        return max(failure.code, DRIFT + 1) if arguments[0] == "diff" else failure.code
    except (KeyboardInterrupt, click.Abort):
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return Exit.PIPE_CLOSED
    except Exception:
        sys.excepthook(*sys.exc_info())
        return Exit.BUG
