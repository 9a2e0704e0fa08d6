"""Makes a command of each action that a console has, such as `drain`, with an option for each of its fields."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import click

from console.client import output, plans
from console.client.errors import Exit, Failure, Misuse
from console.client.logins import program
from console.client.output import dig
from console.client.session import STORED_PLAN, Action, Session, Target
from console.client.storage import write_private
from console.client.waiting import Goal, Waiter

from . import options

#: What `--wait` waits for, after the actions whose end shows in the status of the object that they answer with.
GOALS = {
    "drain": Goal("condition", "drained"),
    **dict.fromkeys(("approve", "resume", "retry", "restore", "check", "reboot", "adopt"), Goal()),
}
#: A field of one of these names gets the action's name in front, as in --adopt-context.
TAKEN = ("context", "tenant", "namespace", "selector", "all", "output", "output-file", "file", "wait", "yes", "help")
FIELD = "field_"
PLAN_SECONDS = 300


def command(session: Session, name: str) -> click.Command | None:
    """Returns None if no kind has the action. The options are those of all kinds, and are checked once one is named."""
    having = {kind: kind.actions[name] for kind in session.kinds if name in kind.actions}
    if not having:
        return None
    fields = {each["name"]: each for action in having.values() for each in action.inputs}
    decorators = [options.names, options.lists, options.take_all, *(_option(name, each) for each in fields.values())]
    if fields:
        decorators.append(options.files("take the fields from this YAML or JSON file; - for standard input"))
    if name == "approve":
        decorators.append(options.flag("-y", "--yes", help="approve the plan as it is now, without asking"))
    if name in GOALS:
        timeout_flags = ["--wait-timeout"] if "timeout" in fields else ["--timeout", "--wait-timeout"]
        decorators += [options.flag("--wait", help="wait until it is done"), options.timeout(*timeout_flags)]
    decorators += [options.output_format("yaml", "json"), options.output_file, options.with_session]

    def run(chosen: Session, **flags: Any) -> int:
        return _run(chosen, name, flags)

    by_description: dict[str, list[str]] = {}
    for kind, action in having.items():
        by_description.setdefault(action.description, []).append(kind.plural)
    help = "\n\n".join(f"{', '.join(plurals)}: {text}" for text, plurals in by_description.items())
    return click.command(name, help=output.safe(help))(options.combined(*decorators)(run))


def _flag_of(action: str, field: str) -> str:
    word = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", field).lower()
    return f"--{action}-{word}" if word in TAKEN else f"--{word}"


def _option(action: str, field: dict[str, Any]) -> options.Decorator:
    flag, key, help = _flag_of(action, field["name"]), FIELD + field["name"], output.safe(field["description"])
    if field["type"] == "boolean":
        return click.option(f"{flag}/--no-{flag[2:]}", key, default=None, help=help)
    if field["type"] == "integer":
        return click.option(flag, key, type=int, metavar="N", help=help)
    is_list, is_object = field["type"] == "array", field["type"] == "object"
    return options.text(flag, key, multiple=is_list, metavar="JSON" if is_object else "TEXT", help=help)


def _run(session: Session, name: str, flags: dict[str, Any]) -> int:
    """With several objects, a refusal does not stop the others."""
    body_files = flags.pop("files", ())
    seconds = options.seconds_to_wait(flags.get("timeout"), waits=flags.get("wait", False))
    selection = options.selection_in(flags)
    named = selection.targets(session)
    for target in named:
        if name not in target.kind.actions:
            known = ", ".join(sorted(target.kind.actions)) or "none"
            raise Misuse(f"{target.kind.plural} have no action '{name}'. They have: {known}.")
    given = _from_files(body_files)
    values = {target.kind: given | _values(target, target.kind.actions[name], flags) for target in named}
    if named[0].kind.actions[name].is_on_list:
        if len(named) > 1 or named[0].name or selection.selector or selection.everywhere or flags["take_all"]:
            raise Misuse(f"`{name}` acts on the list of {named[0].kind.plural}. Name only the kind.")
        targets = named
    else:
        targets = selection.objects(session, take_all=flags["take_all"])
    if not targets:
        raise Failure("None found.", Exit.NOT_FOUND)
    if flags["output_file"] and len(targets) > 1:
        raise Misuse("--output-file takes the answer about one object.")
    if any(target.kind.actions[name].method != "GET" for target in targets):
        session.announce()
    code, started = 0, []
    for target in targets:
        try:
            answer = _perform(session, target, target.kind.actions[name], values[target.kind], flags)
        except Failure as failure:
            if len(targets) == 1 or failure.code == Exit.UNREACHABLE:
                raise
            output.note(f"{target}: {failure}")
            code = max(code, failure.code)
        else:
            started.append(session.target_of(answer) if _is_object(answer) else target)
    if flags.get("wait"):
        Waiter.remote(session, seconds).until(started, GOALS[name])
    return code


def _from_files(names: tuple[str, ...]) -> dict[str, Any]:
    if not names:
        return {}
    from console.client.files import Files

    documents = [document for file in Files(names).files for document in file.documents()]
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise Misuse("-f takes one object, with the action's fields.")
    return documents[0]


def _values(target: Target, action: Action, flags: dict[str, Any]) -> dict[str, Any]:
    types = {each["name"]: each["type"] for each in action.inputs}
    values = {}
    for key, value in flags.items():
        if not key.startswith(FIELD) or value is None or value == ():
            continue
        field = key.removeprefix(FIELD)
        flag = _flag_of(action.name, field)
        if field not in types:
            raise Misuse(f"`{action.name}` takes no {flag} for {target.kind.plural}.")
        try:
            # A number stays text, or the version 1.30 would become 1.3.
            values[field] = json.loads(value, parse_float=str) if types[field] == "object" else value
        except ValueError:
            raise Misuse(f"{flag} takes JSON.") from None
    return values


def _perform(session: Session, target: Target, action: Action, values: dict[str, Any], flags: dict[str, Any]) -> Any:
    is_plan = action.name == "plan"
    needs_digest = action.name == "approve" and action.takes("digest")
    if is_plan or needs_digest:
        target = session.target_of(session.read(target))
    if needs_digest and not values.get("digest"):
        values = values | {"digest": _digest_to_approve(session, target, is_confirmed=flags["yes"])}
    answer = _plan_of(session, target, values) if is_plan else session.act(target, action, values)
    if needs_digest or (is_plan and not values):  # the plan of a change that has not been made cannot be approved
        plans.remember(target.uid, answer.get("digest", "") if is_plan else "")
    if flags["output_file"] or isinstance(answer, bytes):
        _save(answer, flags["output_file"], flags["form"])
    elif flags["form"]:
        output.out(output.as_data(answer, flags["form"]))
    elif is_plan:
        _show_plan(target, answer, is_preview=bool(values))
    else:
        _show(session, target, action, answer)
    return answer


def _plan_of(session: Session, target: Target, values: dict[str, Any]) -> dict[str, Any]:
    action = target.kind.actions["plan"]
    if action is STORED_PLAN:  # just after an apply, it is missing or is that of the last spec
        Waiter.remote(session, PLAN_SECONDS).until([target], Goal("plan"))
    answer = session.read(target) if action is STORED_PLAN else session.act(target, action, values)
    return (dig(answer, "status.plan") or {}) if _is_object(answer) else answer


def _digest_to_approve(session: Session, target: Target, *, is_confirmed: bool) -> str:
    """The plan that `plan` last showed. If there is none, this shows the plan and asks."""
    if not is_confirmed and (digest := plans.last_shown(target.uid)):
        return digest
    plan = _plan_of(session, target, {})
    if not plan.get("digest"):
        raise Failure(f"{target} has no plan to approve.")
    output.note(f"The plan of {target}:\n{plans.render(plan)}")
    if not (is_confirmed or sys.stdin.isatty()):
        raise Misuse(f"Nothing was approved. To approve this plan, add --digest {plan['digest']}.")
    if not (is_confirmed or click.confirm("Approve it?", err=True)):
        raise Failure("Nothing was approved.")
    return str(plan["digest"])


def _show_plan(target: Target, plan: dict[str, Any], *, is_preview: bool) -> None:
    digest, text = plan.get("digest"), plans.render(plan)
    output.out(f"The plan of {target}:\n{text}" if text else f"{target} has nothing to do.")
    if digest:
        output.out(f"Digest: {digest}")
    if digest and not is_preview:
        command = next((name for name in ("approve", "roll") if name in target.kind.actions), "")
        flag = "--digest" if command == "approve" else "--plan-digest"
        if command:
            output.note(f"To approve it: {program()} {command} {target} {flag} {digest}")


def _is_object(answer: Any) -> bool:
    return isinstance(answer, dict) and "kind" in answer and "metadata" in answer


def _show(session: Session, target: Target, action: Action, answer: Any) -> None:
    if _is_object(answer) and action.method != "GET":
        result, token = session.target_of(answer), dig(answer, "status.token")
        made = "" if str(result) == str(target) else f", as {result}"
        (output.note if token else output.out)(f"{target}: {action.name} accepted{made}")
        if token:  # it is shown only this once
            output.out(token)
    elif isinstance(answer, dict) and len(answer) == 1 and isinstance(text := next(iter(answer.values())), str):
        output.out(text.removesuffix("\n"))
    elif answer is None:
        output.out(f"{target}: {action.name} accepted")
    else:
        output.out(output.as_yaml(answer))


def _save(answer: Any, file_name: str | None, form: str | None) -> None:
    if form and isinstance(answer, bytes):
        raise Misuse("The answer is a file, so it takes no -o. Name a file with --output-file.")
    content = answer if isinstance(answer, bytes) else f"{output.as_data(answer, form or 'yaml')}\n".encode()
    if file_name:
        write_private(Path(file_name), content)
        output.note(f"Wrote {file_name}.")
    elif sys.stdout.isatty():
        raise Misuse("The answer is a file. Name one with --output-file, or redirect the output.")
    else:
        sys.stdout.buffer.write(content)
