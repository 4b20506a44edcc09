"""Reads a configuration file, and explains what is wrong with it by line."""

import os
import re
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from connectors.config import Config
from stream.errors import InputError, suggestion

MAX_BYTES = 2**20
_MAX_VALUES = 200_000
"""Aliases can unfold a small file into billions of values."""
_VARIABLE = re.compile(r"\$\{(\w+)\}")
Location = tuple[Any, ...]


class _Loader(yaml.SafeLoader):
    """Keeps as text what YAML 1.1 would mangle: NO, on, 007, 22:00 and dates."""


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than a configuration may be (1 MiB)")
    return parse_config(text, str(path), overrides)


def parse_config(
    text: str, name: str = "configuration", overrides: Mapping[str, Any] | None = None
) -> Config:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{name} should hold keys such as 'monitors:'")
        lines: dict[Location, int] = {}
        _walk(root, (), lines, name)
        keys = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        # Its full text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{name}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{name} is not valid YAML, or nests too deeply") from None
    keys = {**_with_variables(keys, (), lines, name), **(overrides or {})}
    try:
        return _validated(keys, lines, name)
    except InputError as error:
        message = str(error)
        for variable in _VARIABLE.findall(text):
            if len(secret := os.environ.get(variable, "")) > 3:
                message = message.replace(secret, f"${{{variable}}}")
        raise InputError(message) from None


def from_options(keys: dict[str, Any]) -> Config:
    """For keys that came from the command line, not from a file."""
    return _validated(keys, {}, "options")


def _validated(keys: dict[str, Any], lines: dict[Location, int], name: str) -> Config:
    try:
        return Config.model_validate(keys)
    except ValidationError as error:
        problems = dict.fromkeys(_explained(error, lines, name))
        raise InputError("\n".join(list(problems)[:10])) from None


def _walk(node: yaml.Node, where: Location, lines: dict[Location, int], name: str) -> None:
    """Notes the line of every value, and refuses a key that is given twice."""
    lines.setdefault(where, node.start_mark.line + 1)
    if len(lines) > _MAX_VALUES:
        raise InputError(f"{name} unfolds into more than {_MAX_VALUES:,} values")
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            _walk(item, (*where, index), lines, name)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            inner, line = (*where, str(key.value)), key.start_mark.line + 1
            if inner in lines:
                raise InputError(f"{name}, line {line}: {key.value!r} is given twice")
            lines[inner] = line
            _walk(value, inner, lines, name)


def _with_variables(value: Any, where: Location, lines: dict[Location, int], name: str) -> Any:
    if isinstance(value, dict):
        return {
            str(key): _with_variables(item, (*where, str(key)), lines, name)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_variables(item, (*where, at), lines, name) for at, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    for variable in _VARIABLE.findall(value):
        if variable not in os.environ:
            line = lines.get(where, "?")
            raise InputError(f"{name}, line {line}: the environment variable {variable} is not set")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], value)


def _explained(error: ValidationError, lines: dict[Location, int], name: str) -> Iterator[str]:
    problems = error.errors(include_input=False)
    # A misspelt key also leaves the right one missing; the first says more.
    problems.sort(key=lambda problem: problem["type"] != "extra_forbidden")
    for problem in problems:
        where: Location = ()
        for step in problem["loc"]:  # Some steps name a member of a union, not a key.
            where = (*where, step) if (*where, step) in lines else where
        key, message = problem["loc"][-1] if problem["loc"] else "", problem["msg"]
        match problem["type"]:
            case "extra_forbidden":
                known = list(_keys_at(Config, problem["loc"][:-1]))
                hint = suggestion(str(key), known) or f"; valid keys: {', '.join(known)}"
                message = f"unknown key {key!r}{hint}"
            case "missing":
                message = f"{key!r} is missing"
            case "union_tag_not_found":
                message = "'kind' is missing: event, embedding, series or graph"
            case "union_tag_invalid":
                message = "'kind' must be event, embedding, series or graph"
            case "string_pattern_mismatch" if key in ("[key]", "name"):
                message = "a name is up to 80 ASCII letters, digits, dots, hyphens and underscores"
        place = f", line {lines[where]} ({'.'.join(map(str, where))})" if where else ""
        about = f"{key}: " if key and not where and problem["type"] != "missing" else ""
        yield f"{name}{place}: {about}{message.removeprefix('Value error, ')}"


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _keys_at(root: type[BaseModel], where: Location) -> Iterator[str]:
    models = [root]
    for step in where:
        fields = [model.model_fields for model in models]
        named = [
            field for each in fields for key, field in each.items() if step == (field.alias or key)
        ]
        of_kind = [
            model
            for model, each in zip(models, fields, strict=True)
            if "kind" in each and each["kind"].default == step
        ]
        inner = [model for field in named for model in _models_in(field.annotation)]
        models = of_kind if of_kind and len(models) > 1 else inner or models
    for model in models:
        yield from (field.alias or key for key, field in model.model_fields.items())
