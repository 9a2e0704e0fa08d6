"""What a revision of a cluster template says, and the specs that it gives for some values of its variables."""

import copy
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from django.utils.text import camel_case_to_spaces, capfirst
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from console.core.values.nested import SettingError, Settings
from console.core.values.problems import Invalid, Problem, suggestion

CLUSTER, NODE_POOLS, ADD_ONS = "cluster", "nodePools", "addOns"
MAX_VARIABLES = 50
MAX_PARTS = 50
MAX_VALUE_LENGTH = 1000
#: Free text in one of these would let a template's user borrow any template, credential or address.
NEEDS_CHOICES = re.compile(
    r"(Name|Id|ID|Group|Credential|Cluster|URL|Endpoint|Source|[Mm]anifest|repository|chart|preset|namespace)$"
)

Value = bool | int | str
Spec = dict[str, Any]


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", text):
        raise ValueError("Use up to 63 letters, digits and underscores, starting with a letter.")
    return text


class Variable(Settings):
    name: Annotated[str, AfterValidator(_name)]
    type: Annotated[Literal["string", "integer", "boolean"], BeforeValidator(lambda text: str(text).lower())] = "string"
    path: str = Field(max_length=500, description="What it sets, such as nodePools.web.quantity. That is its default.")
    description: str | None = Field(None, max_length=500)
    minimum: int | None = None
    maximum: int | None = Field(None, description="An integer needs this, or choices.")
    choices: list[str] | None = Field(None, max_length=100)

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        for key in ("minimum", "maximum"):
            if self.type != "integer" and getattr(self, key) is not None:
                raise SettingError(key, "Only an integer has this.")
        if self.type == "boolean" and self.choices:
            raise SettingError("choices", "A boolean has no choices.")
        if self.type == "integer" and self.maximum is None and not self.choices:
            raise SettingError("maximum", "Give an integer a maximum, or choices.")
        if self.type == "string" and not self.choices and NEEDS_CHOICES.search(self.path):
            raise SettingError("choices", "This setting names something else. List the values that may be chosen.")
        for choice in self.choices or ():
            try:
                self.clean(choice)
            except ValueError as error:
                raise SettingError("choices", f"{choice[:80]}: {error}") from None
        return self

    @property
    def title(self) -> str:
        return capfirst(camel_case_to_spaces(self.name).replace("_", " "))

    @property
    def allowed(self) -> str:
        if self.choices:
            return ", ".join(self.choices)
        if self.type == "integer":
            return f"Up to {self.maximum}" if self.minimum is None else f"From {self.minimum} to {self.maximum}"
        return "True or false" if self.type == "boolean" else "Any text"

    def clean(self, given: object) -> Value:
        """Return the value in its type. A file or a form gives any value as text."""
        if not isinstance(given, Value):
            raise ValueError("Expected one value.")
        text = as_text(given)
        if self.choices:
            text = next((choice for choice in self.choices if choice.lower() == text.lower()), text)
            if text not in self.choices:
                raise ValueError(f"Choose from {', '.join(self.choices)}.")
        if self.type == "boolean":
            if text.lower() not in ("true", "false"):
                raise ValueError("Enter true or false.")
            return text.lower() == "true"
        if self.type == "integer":
            return self._bounded(text)
        if not text or len(text) > MAX_VALUE_LENGTH or not text.isprintable():
            raise ValueError(f"Enter one line of up to {MAX_VALUE_LENGTH:,} characters.")
        return text

    def _bounded(self, text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,15}", text):
            raise ValueError("Enter a whole number.")
        if self.minimum is not None and int(text) < self.minimum:
            raise ValueError(f"Enter at least {self.minimum}.")
        if self.maximum is not None and int(text) > self.maximum:
            raise ValueError(f"Enter at most {self.maximum}.")
        return int(text)


class Content(Settings):
    """One revision. Each spec has the shape that the API takes."""

    cluster: Spec = Field(default_factory=dict)
    node_pools: dict[str, Spec] = Field(default_factory=dict, max_length=MAX_PARTS)
    add_ons: dict[str, Spec] = Field(default_factory=dict, max_length=MAX_PARTS)
    variables: list[Variable] = Field(default_factory=list, max_length=MAX_VARIABLES)

    @property
    def specs(self) -> Spec:
        return {CLUSTER: self.cluster, NODE_POOLS: self.node_pools, ADD_ONS: self.add_ons}

    def default_of(self, variable: Variable) -> Any:
        return value_at(self.specs, self.keys_of(variable))

    def keys_of(self, variable: Variable) -> tuple[str, ...]:
        """Split its path by the template's own keys, since a label's key may have dots."""
        found = (path for path, _ in leaves(self.specs) if ".".join(path) == variable.path)
        return next(found, tuple(variable.path.split(".")))

    def variable_problems(self) -> Iterator[Problem]:
        for index, variable in enumerate(self.variables):
            where, default = f"variables.{index}", self.default_of(variable)
            earlier = self.variables[:index]
            if variable.name.lower() in (each.name.lower() for each in earlier):  # a value names it in any case
                yield Problem(f"{where}.name", "An earlier variable has this name.")
            if variable.path in (each.path for each in earlier):
                yield Problem(f"{where}.path", "An earlier variable has this path.")
            if default is None:
                paths = [".".join(path) for path, _ in leaves(self.specs)]
                hint = suggestion(variable.path, paths) or " Give it a value there, which is the default."
                yield Problem(f"{where}.path", f"The template sets nothing at {variable.path}.{hint}")
                continue
            try:
                variable.clean(default)
            except ValueError as error:
                yield Problem(f"{where}.path", f"The value at {variable.path} does not fit this variable. {error}")

    def clean_values(self, given: dict[str, Any], field: str) -> dict[str, Value]:
        """Return the values in their types, or raise Invalid with each problem's path below `field`."""
        known = {variable.name.lower(): variable for variable in self.variables}
        values, problems = {}, []
        for name, value in given.items():
            if variable := known.get(name.lower()):
                try:
                    values[variable.name] = variable.clean(value)
                except ValueError as error:
                    problems.append(Problem(f"{field}.{variable.name}", str(error)))
            else:
                hint = suggestion(name, (variable.name for variable in self.variables))
                problems.append(Problem(f"{field}.{name}", f"The template has no such variable.{hint}"))
        if problems:
            raise Invalid(*problems)
        return values

    def render(self, values: dict[str, Value]) -> Spec:
        specs = copy.deepcopy(self.specs)
        for variable in self.variables:
            if variable.name in values:
                *parents, key = self.keys_of(variable)
                value_at(specs, parents)[key] = values[variable.name]
        return specs


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def value_at(specs: Any, path: list[str] | tuple[str, ...]) -> Any:
    for key in path:
        specs = specs.get(key) if isinstance(specs, dict) else None
    return specs


def leaves(spec: Spec, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each value that is not a mapping, with its path. A list counts as one value, as in a merge patch."""
    for key, value in spec.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def patch_between(old: Spec, new: Spec) -> Spec:
    """Return the merge patch that turns one spec into another, and leaves alone all that neither of them states."""
    patch: Spec = {}
    for key in (*old, *new):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict | None):
            if inner := patch_between(before, after or {}):
                patch[key] = inner
        elif before != after:
            patch[key] = after
    return patch
