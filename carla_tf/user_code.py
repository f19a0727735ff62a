"""Which of the user's own code something depends on, and whether that code has changed."""

import ast
import contextlib
import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import inspect
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from carla_tf import formats
from carla_tf.errors import UserError

# By module: its "digest" and, if it is a file of the user's, its "path".
Record = dict[str, dict[str, str]]

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
_OUR_STACK = ("carla_tf", "gin", "gymnasium", "minigrid", "tensorflow", "tf_agents", "tf_keras")
_CONSTANTS = (int, float, str, bytes, tuple, list, dict, type(None))
_as_imported: dict[str, tuple[ModuleSpec, str]] = {}


@contextlib.contextmanager
def importable(*folders: Path) -> Iterator[None]:
    """Lets modules be imported from `folders` and the working directory, after installed ones."""
    added = [str(folder) for folder in (Path.cwd(), *folders)]
    sys.path.extend(added)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for folder in added:
            del sys.path[-1 - sys.path[::-1].index(folder)]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _search(name: str) -> ModuleSpec | None:
    """Where an import would find the module now. Nothing is run."""
    parent = _find(name.rpartition(".")[0]) if "." in name else None
    if "." in name and not (parent and parent.submodule_search_locations):
        return None
    folders = list(parent.submodule_search_locations or ()) if parent else None
    with contextlib.suppress(KeyError):  # A namespace package inside one that isn't imported.
        return importlib.machinery.PathFinder.find_spec(name, folders)
    return None


def _find(name: str) -> ModuleSpec | None:
    return getattr(sys.modules.get(name), "__spec__", None) or _search(name)


def _own_file(spec: ModuleSpec | None) -> Path | None:
    path = Path(spec.origin if spec and spec.origin else "")
    installed = any(path.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
    return path.absolute() if path.suffix == ".py" and not installed else None


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except OSError, SyntaxError, ValueError:
        return ast.Module([], [])


def file_digest(path: Path) -> str:
    """Comments and layout don't count."""
    return _hash(ast.unparse(_parse(path)))


def _imports(path: Path, package: str | None) -> Iterator[str]:
    for node in ast.walk(_parse(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _check_current(name: str, spec: ModuleSpec, digest: str) -> None:
    """Python keeps running the code that it imported, whatever the files now hold."""
    if name not in sys.modules:
        return
    if _as_imported.get(name, (None,))[0] is not spec:  # Reloading makes a new spec.
        _as_imported[name] = spec, digest
    path = _own_file(_search(name)) or Path(str(spec.origin))
    if path.exists() and file_digest(path) != _as_imported[name][1]:
        raise UserError(
            f"{path} isn't the code that this process imported as {name}: it has changed since, or "
            "another module has that name. Restart Python, or reload the module."
        )


def _definition(thing: Any, seen: set[int], modules: list[str]) -> Any:
    """What a script's or a notebook's class or function consists of, the rest of that aside."""
    thing = inspect.unwrap(thing.fget or thing if isinstance(thing, property) else thing)  # type: ignore[arg-type]
    if isinstance(thing, types.CodeType):
        constants = [_definition(value, seen, modules) for value in thing.co_consts]
        return thing.co_code, thing.co_names, constants
    if isinstance(thing, types.ModuleType):
        return modules.append(thing.__name__)
    if not isinstance(thing, type | types.FunctionType):
        return thing if isinstance(thing, _CONSTANTS) and " at 0x" not in repr(thing) else None
    if thing.__module__ != "__main__" or id(thing) in seen:
        return modules.append(thing.__module__)
    seen.add(id(thing))
    if isinstance(thing, type):
        members = (v for k, v in vars(thing).items() if callable(v) or not k.startswith("__"))
        parts = [*thing.__bases__, *members]
    else:
        codes = [thing.__code__, *filter(inspect.iscode, thing.__code__.co_consts)]
        names = [name for code in codes for name in code.co_names if name in thing.__globals__]
        parts = [thing.__code__, thing.__defaults__, *map(thing.__globals__.get, names)]
    return [_definition(part, seen, modules) for part in parts]


def record(roots: Iterable[Any]) -> Record:
    """Of classes, functions and names of modules, with all of the user's that those import.

    An installed package that a root belongs to is recorded by its version.
    """
    found: Record = {}
    pending: list[str] = []
    for root in roots:
        module = root if isinstance(root, str) else getattr(root, "__module__", None) or ""
        if module == "__main__" and not isinstance(root, str):
            name = f"__main__.{getattr(root, '__qualname__', '')}"
            found[name] = {"digest": _hash(repr(_definition(root, set(), pending)))}
        package = module.partition(".")[0]
        pending.append(module)
        if package and package not in _OUR_STACK and not _own_file(_find(module)):
            found.update({package: {"digest": version}} if (version := _version(package)) else {})
    while pending:
        name = pending.pop()
        if not name or name in (*found, "__main__") or name.partition(".")[0] in _OUR_STACK:
            continue
        pending.append(name.rpartition(".")[0])
        if (spec := _find(name)) and (path := _own_file(spec)):
            _check_current(name, spec, digest := file_digest(path))
            found[name] = {"digest": digest, "path": str(path)}
            pending += _imports(path, spec.parent)
    return dict(sorted(found.items()))


def digest(code: Record) -> str:
    return formats.digest({name: entry["digest"] for name, entry in code.items()})


def changes(old: Record, new: Record) -> list[str]:
    """The files, or else the names, of the code that differs."""
    return [
        entry.get("path", name)
        for name, entry in {**old, **new}.items()
        if old.get(name, {}).get("digest") != new.get(name, {}).get("digest")
    ]


def files_unchanged(code: Record) -> bool:
    """A quick check that imports nothing."""
    return all(
        entry["digest"] == (file_digest(Path(entry["path"])) if "path" in entry else _version(name))
        for name, entry in code.items()
    )


def sources(code: Record) -> Mapping[str, bytes]:
    """The files, by where an import would seek them."""
    paths = {name.replace(".", "/"): Path(x["path"]) for name, x in code.items() if "path" in x}
    return {
        f"{stem}/__init__.py" if path.name == "__init__.py" else f"{stem}.py": path.read_bytes()
        for stem, path in paths.items()
    }
