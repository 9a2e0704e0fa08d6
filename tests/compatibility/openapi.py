"""Finds the changes in an OpenAPI schema that would break a client of an earlier version."""


def breaks(old, new):
    comparison = _Comparison(old, new)
    for path, operations in old["paths"].items():
        for method, before in operations.items():
            where, after = f"{method.upper()} {path}", new["paths"].get(path, {}).get(method)
            yield from comparison.operation(where, before, after) if after else [f"{where} is gone"]


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new, self.seen = old, new, set()

    def operation(self, where, before, after):
        given, taken = ({each["name"]: each for each in one.get("parameters", ())} for one in (before, after))
        yield from (f"{where}: the parameter {name} is gone" for name in given.keys() - taken.keys())
        needed = (name for name in taken if taken[name].get("required") and not given.get(name, {}).get("required"))
        yield from (f"{where}: the parameter {name} is now required" for name in needed)
        yield from self.body(f"{where} request", before.get("requestBody", {}), after.get("requestBody", {}), True)
        for code, answer in before["responses"].items():
            if code not in after["responses"]:
                yield f"{where}: the answer {code} is gone"
            else:
                yield from self.body(f"{where} {code}", answer, after["responses"][code], False)

    def body(self, where, before, after, is_input):
        for media, content in before.get("content", {}).items():
            later = after.get("content", {}).get(media)
            if is_input and content["schema"].get("type") == "string":  # a file is read whatever its content type
                later = later or after.get("content", {}).get("application/octet-stream")
            yield from (
                self.shape(where, content["schema"], later["schema"], is_input) if later else [f"{where} is gone"]
            )

    def shape(self, where, before, after, is_input):
        before, after = _resolved(self.old, before), _resolved(self.new, after)
        if (id(before), id(after), is_input) in self.seen:
            return
        self.seen.add((id(before), id(after), is_input))
        if not before or before.get("additionalProperties") in ({}, True):  # it had no type, and so promised none
            return
        # Input types may only widen, and output types may only narrow.
        narrow, wide = (before, after) if is_input else (after, before)
        if "type" in wide and not ("type" in narrow and _types(narrow) <= _types(wide)):
            yield f"{where} has another type"
        if is_input and "enum" in after and not set(before.get("enum", [object()])) <= set(after["enum"]):
            yield f"{where} takes fewer values"
        for name in set(wide.get("required", ())) - set(narrow.get("required", ())):
            yield f"{where}.{name} is {'now required' if is_input else 'no longer always there'}"
        for name, field in before.get("properties", {}).items():
            later = after.get("properties", {}).get(name)
            yield from (
                [f"{where}.{name} is gone"] if later is None else self.shape(f"{where}.{name}", field, later, is_input)
            )
        for key in ("items", "additionalProperties"):
            if isinstance(before.get(key), dict) and isinstance(after.get(key), dict):
                yield from self.shape(f"{where}[]", before[key], after[key], is_input)


def _resolved(document, schema):
    [schema] = schema.get("allOf", [schema])
    return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _types(schema):
    return {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
