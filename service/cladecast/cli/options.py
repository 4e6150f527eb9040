"""Options that commands share, and the bridge from pydantic settings to click."""

import functools
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from cladecast.settings import Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_PIPE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def option(*names: str, **attributes: Any) -> Decorator:
    """A click option that can also be set as CLADECAST_<OPTION>."""
    long_name = next(name for name in names if name.startswith("--")).split("/")[0]
    return click.option(*names, envvar=f"CLADECAST_{long_name[2:].upper().replace('-', '_')}", **attributes)


index_option = option("--index", "index_path", type=EXISTING_FILE, required=True, help="Made by `cladecast index`.")


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = {_identity(path): "an input" for path in inputs if path != Path("-")}
    for path in outputs:
        if path.is_char_device():
            continue
        if _identity(path) in taken:
            name = "standard output" if path == Path("-") else path
            raise click.UsageError(f"{name} is {taken[_identity(path)]} as well; give each output a file of its own")
        taken[_identity(path)] = "another output"


def _identity(path: Path) -> object:
    return ((found := path.stat()).st_dev, found.st_ino) if path.exists() else path.resolve()


def settings_options(parameter: str, model: type[Settings], without: Collection[str] = ()) -> Decorator:
    """One option per field of `model`. The command gets the validated model as `parameter`."""
    fields = {name: field for name, field in model.model_fields.items() if name not in without}

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_settings(**arguments: Any) -> Any:
            given = {name: value for name in fields if (value := arguments.pop(name)) not in (None, ())}
            try:
                settings = model(**given)
            except ValidationError as error:
                raise click.UsageError(_describe(error)) from None
            return command(**arguments, **{parameter: settings})

        decorated: Callable[..., Any] = with_settings
        for name, field in reversed(fields.items()):
            decorated = _field_option(name, field)(decorated)
        return decorated

    return decorate


def _flag(name: object) -> str:
    return f"--{str(name).replace('_', '-')}"


def _field_option(name: str, field: FieldInfo) -> Decorator:
    kinds = (field.annotation, *get_args(field.annotation))
    shown = "" if field.is_required() or not field.default or field.default is True else f" Default: {field.default}."
    attributes: dict[str, Any] = {"help": f"{field.description}{shown}", "required": field.is_required()}
    if field.annotation is bool:
        names = f"{_flag(name)}/{_flag(f'no_{name}')}" if field.default else _flag(name)
        return option(names, is_flag=True, default=None, **attributes)
    if get_origin(field.annotation) is Literal:
        attributes["type"] = click.Choice(get_args(field.annotation), case_sensitive=False)
    else:
        attributes["metavar"] = "PATH" if Path in kinds else "VALUE"
    if any(get_origin(kind) is tuple for kind in kinds):
        attributes |= {"multiple": True, "type": CommaSeparatedInEnvironment()}
    return option(_flag(name), **attributes)


class CommaSeparatedInEnvironment(click.types.StringParamType):
    """For a repeatable option whose values hold spaces, as taxon names do."""

    envvar_list_splitter = ","


def _describe(error: ValidationError) -> str:
    causes: dict[str, list[str]] = {}
    for fault in error.errors():
        where = f"Invalid value for '{_flag(fault['loc'][0])}': " if fault["loc"] else ""
        causes.setdefault(where, []).append(fault["msg"].removeprefix("Value error, "))
    return "\n".join(where + ", or ".join(messages) for where, messages in causes.items())
