"""Gin's statements as data, with no effect on gin's state and no imports."""

import dataclasses
import enum
import io
import re
import tokenize
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gin import config_parser

from carla_tf import files, resources
from carla_tf.errors import UserError, unknown

# A run's config.gin writes out every context file that it used.
MAX_MEBIBYTES = 64


@dataclasses.dataclass(frozen=True)
class Reference:
    """A macro, `%NAME`, or a configurable, `@name` or `@name()`."""

    text: str

    def __repr__(self) -> str:
        return self.text

    @property
    def is_macro(self) -> bool:
        return self.text.startswith("%")

    @property
    def name(self) -> str:
        return self.text[1:].removesuffix("()")

    def renamed(self, name: str) -> Reference:
        return Reference(self.text.replace(self.name, name, 1))


class _AsData(config_parser.ParserDelegate):
    def configurable_reference(self, scoped_configurable_name: str, evaluate: bool) -> Reference:
        return Reference(f"@{scoped_configurable_name}{'()' if evaluate else ''}")

    def macro(self, macro_name: str) -> Reference:
        return Reference(f"%{macro_name}")


def map_references(change: Callable[[Reference], Any], value: Any) -> Any:
    if isinstance(value, Reference):
        return change(value)
    if isinstance(value, dict):
        return {key: map_references(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_references(change, item) for item in value)
    return value


def short(name: str, parts: int = 2) -> str:
    """Drops the module, which gin needs or not depending on what else has been imported."""
    scope, slash, selector = name.rpartition("/")
    return scope + slash + ".".join(selector.split(".")[-parts:])


class Source(enum.Enum):
    DEFAULT = enum.auto()  # Nobody asked for it.
    SHIPPED_FILE = enum.auto()
    OWN_FILE = enum.auto()
    FLAG = enum.auto()


class Binding(NamedTuple):
    value: Any
    place: str  # For messages.
    source: Source


def _statements(text: str, place: str, numbered: bool) -> Iterator[tuple[Any, str]]:
    def at(line: int | None) -> str:
        return f"{place}, line {line}" if numbered and line else place

    try:
        for statement in config_parser.ConfigParser(io.StringIO(text), _AsData()):
            yield statement, at(statement.location.line_num)
    except (SyntaxError, tokenize.TokenError, ValueError, TypeError, RecursionError) as error:
        word = re.search(r"(?i)=\s*(true|false|none|null)\b", getattr(error, "text", None) or "")
        fix = (
            "True, False or None, with a capital"
            if word
            else "NAME = VALUE, with quotes around text"
        )
        raise UserError(
            f"{at(getattr(error, 'lineno', None))}: gin can't read this. Write {fix}."
        ) from None


@dataclasses.dataclass
class Configuration:
    """What gin text says, in order. A later binding of a name replaces the earlier one."""

    bindings: dict[str, Binding] = dataclasses.field(default_factory=dict)
    imports: list[tuple[config_parser.ImportStatement, str]] = dataclasses.field(
        default_factory=list
    )
    folders: list[Path] = dataclasses.field(default_factory=list)  # Where modules may lie.

    def set(self, name: str, binding: Binding) -> None:
        self.bindings.pop(name, None)
        self.bindings[name] = binding

    def find(self, name: str) -> Binding | None:
        """By its short name."""
        return next((b for key, b in reversed(self.bindings.items()) if short(key) == name), None)

    def read(
        self, text: str, place: str, source: Source, within: tuple[Path, ...] = ()
    ) -> list[str]:
        """Returns the names that the text itself binds. `within` is the chain of files that led
        here: an include is sought beside the last of them, then like a --gin_file."""
        names = []
        for statement, line in _statements(text, place, bool(within)):
            if isinstance(statement, config_parser.BindingStatement):
                name = f"{statement.scope}/{statement.selector}.{statement.arg_name}".strip("/.")
                self.set(name, Binding(statement.value, line, source))
                names.append(name)
            elif isinstance(statement, config_parser.ImportStatement):
                self.imports.append((statement, line))
            elif isinstance(statement, config_parser.IncludeStatement):
                self.read_file(
                    _included(statement.filename, within), within, source is Source.DEFAULT
                )
        return names

    def read_file(
        self, path: Path, within: tuple[Path, ...] = (), default: bool = False
    ) -> list[str]:
        if (resolved := path.resolve()) in within:
            raise UserError(f"{path} includes itself.")
        if resolved.is_relative_to(resources.GIN_DIR):
            source = Source.DEFAULT if default else Source.SHIPPED_FILE
        else:
            source = Source.OWN_FILE
            self.folders.append(resolved.parent)
        if not (text := files.read_text(path, MAX_MEBIBYTES)).strip():
            raise UserError(f"{path} is empty.")
        return self.read(text, str(path), source, (*within, resolved))

    def filled(self, value: Any, chain: tuple[str, ...] = ()) -> Any:
        """`value` with each macro that is bound here replaced by what it stands for."""

        def fill(reference: Reference) -> Any:
            if not reference.is_macro or not (bound := self.bindings.get(reference.name)):
                return reference
            if reference.name in chain:
                raise UserError(f"{bound.place}: the macro {reference.name} is defined by itself.")
            return self.filled(bound.value, (*chain, reference.name))

        return map_references(fill, value)


def _included(name: str, within: tuple[Path, ...]) -> Path:
    if within and (beside := within[-1].parent / name).is_file():
        return beside
    shipped = bool(within) and within[-1].is_relative_to(resources.GIN_DIR)
    return resources.GIN_DIR / name if shipped else find_gin_file(name)


def find_gin_file(name: Any, folder: str = "", kind: str = "gin file") -> Path:
    """The user's own file, or a shipped one by its name below `folder`."""
    path, shipped = Path(name).expanduser(), resources.gin_files(folder)
    if path.is_file() and (path.suffix or str(name) not in shipped):
        return path
    if (stem := str(name).removesuffix(".gin").removeprefix("gin/")) in shipped:
        return shipped[stem]
    if path.suffix == ".gin":
        raise UserError(f"The {kind} {name} doesn't exist. `carla-tf list` shows the shipped ones.")
    raise unknown(kind, str(name), shipped)
