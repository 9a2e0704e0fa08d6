"""Lists and `wait` refuse a phase that is not in `phases.ALL`, so each kind's phases must be there."""

import ast
import inspect
import textwrap

import pytest

from clusters.values.built import RELEASED, SUPERSEDED
from console.core import kinds
from console.core.values import phases
from nodes.engine.upgrade.record import PAUSED, STOPPED
from tenancy.models.emigrations import STAGES
from tenancy.models.quota_requests import APPROVED, DECLINED

#: The phases that kinds take from a column.
FROM_COLUMNS = (RELEASED, SUPERSEDED, PAUSED, STOPPED, APPROVED, DECLINED, *STAGES)


def possible_values(node, constants):
    match node:
        case ast.Constant(value=str()):
            return [node.value]
        case ast.Name():
            return [constants[node.id]]
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.BoolOp() | ast.Dict():
            parts = node.values
        case ast.Subscript():
            parts = [node.value]
        case ast.Call(func=ast.Attribute(attr="get")):
            parts = [node.func.value, *node.args[1:]]
        case _:
            parts = []
    return [value for part in parts for value in possible_values(part, constants)]


def phases_of(model):
    found = {model.deleting_phase, *model.unstored_phases}
    for method in filter(None, (vars(base).get("compute_phase") for base in model.__mro__)):
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method)))):
            if isinstance(node, ast.Return):
                found.update(possible_values(node.value, method.__globals__))
    return found


def test_the_list_has_the_phases_of_every_kind():
    found = {*FROM_COLUMNS, *(phase for kind in kinds.by_plural().values() for phase in phases_of(kind.model))}
    assert sorted(found - set(phases.SETTLED)) == sorted(phases.BUSY)


@pytest.mark.parametrize("route", ["clusters/", "nodes/", "hosts/", "projects/"])
def test_a_misspelt_phase_is_refused(world, route):
    answer = world.admin.api("GET", f"{route}?phase=Redy")
    assert (answer.status_code, "Did you mean 'Ready'?" in answer.text) == (400, True)
    assert "Did you mean" in world.admin.pages.get(f"/{route}?phase=Redy").text
    assert world.admin.api("GET", f"{route}?phase=ready").status_code == 200
