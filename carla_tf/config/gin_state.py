"""Gives gin one job's configuration, explains its mistakes, and leaves no state behind."""

import contextlib
import copy
import importlib
import inspect
import logging
import pkgutil
import threading
from collections.abc import Iterator
from typing import Any

import gin

from carla_tf import resources, user_code
from carla_tf.config.bindings import (
    Binding,
    Configuration,
    Reference,
    Source,
    map_references,
    short,
)
from carla_tf.config.settings import Stated
from carla_tf.errors import UserError, unknown

_LOG = logging.getLogger(__name__)
# gin has no public way to set its state aside, nor to list its names. Its version is pinned.
_STORES = (gin.config._CONFIG, gin.config._OPERATIVE_CONFIG, gin.config._IMPORTS)
_REGISTRY = gin.config._REGISTRY
_ONE_JOB_AT_A_TIME = threading.RLock()  # That state is the whole process's.
_LIBRARIES = ("tf_agents", "tensorflow", "tf.", "gin.")
_DYNAMIC = "__gin__.dynamic_registration"


@contextlib.contextmanager
def applied(configuration: Configuration) -> Iterator[Job]:
    """Inside, gin holds `configuration` alone. Afterwards the caller's own bindings are back."""
    with (
        _ONE_JOB_AT_A_TIME,
        user_code.importable(*configuration.folders),
        contextlib.ExitStack() as stack,
    ):
        unlocking = gin.unlock_config()
        unlocking.__enter__()
        stack.callback(unlocking.__exit__, None, None, None)  # It doesn't relock after an error.
        for store in _STORES:
            stack.callback(store.update, store.copy())
        stack.callback(gin.clear_config)
        gin.clear_config()
        yield Job(configuration)


class Job:
    """A configuration while gin holds it."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._imports = [statement for statement, _ in configuration.imports]
        self._modules = [s.module for s in self._imports if s.module != _DYNAMIC]
        for statement, place in configuration.imports:
            try:
                if statement.module != _DYNAMIC:
                    importlib.import_module(statement.module)
            except (ImportError, SyntaxError) as error:
                raise UserError(f"{place}: {error}") from error
        for name, binding in list(configuration.bindings.items()):
            self.bind(name, binding)
        self._check_macros()

    def _register_dynamically(self, selector: str) -> list[Any]:
        """For gin's `dynamic_registration`, where any imported class or function has a name."""
        head, _, rest = selector.partition(".")
        paths = [
            f"{s.module}.{rest}"
            for s in self._imports
            if (s.alias or s.is_from) and s.bound_name() == head
        ]
        for path in (*paths, selector, *(f"{module}.{selector}" for module in self._modules)):
            with contextlib.suppress(ImportError, AttributeError, ValueError):
                thing = pkgutil.resolve_name(path)
                if not any(thing in (x.wrapped, x.wrapper) for _, x in _REGISTRY.items()):
                    gin.register(thing)
                return [x for _, x in _REGISTRY.items() if thing in (x.wrapped, x.wrapper)]
        return []

    def _look_up(self, scoped_name: str, place: str) -> tuple[Any, str]:
        """Its entry, and a name that means only that. What this job imported comes first."""
        scope, slash, name = scoped_name.rpartition("/")
        found = _REGISTRY.get_all_matches(name)
        if len(found) == 1:
            return found[0], scoped_name
        if not found and len(self._modules) < len(self._imports):
            found = self._register_dynamically(name)
        if not found:
            ours = (
                entry.name for key, entry in _REGISTRY.items() if not key.startswith(_LIBRARIES)
            )
            raise UserError(f"{place}: {unknown('gin name', name, ours).message}")
        for wanted in (self._modules, ["carla_tf"], [""]):
            chosen = [x for x in found if x.wrapped.__module__.startswith(tuple(wanted))]
            if len(chosen) == 1:
                return chosen[0], scope + slash + chosen[0].selector
        raise UserError(f"{place}: {name} could be {' or '.join(x.selector for x in found)}.")

    def bind(self, name: str, binding: Binding) -> None:
        def to_gin(reference: Reference) -> Any:
            if not reference.is_macro:
                reference = reference.renamed(self._look_up(reference.name, binding.place)[1])
            return gin.config.parse_value(reference.text)

        self._configuration.set(name, binding)
        value = map_references(to_gin, binding.value)
        if "." not in name:
            gin.bind_parameter(f"%{name}", value)
            return
        owner, _, parameter = name.rpartition(".")
        entry, selector = self._look_up(owner, binding.place)
        try:
            gin.bind_parameter(f"{selector}.{parameter}", value)
        except ValueError:
            names = set(entry.allowlist or inspect.signature(entry.wrapped).parameters)
            known = (f"{owner}.{other}" for other in names - set(entry.denylist or ()))
            raise UserError(
                f"{binding.place}: {unknown('gin name', name, known).message}"
            ) from None

    def add_defaults(self, defaults: Configuration) -> None:
        """Binds whichever of them the user hasn't."""
        for name, binding in defaults.bindings.items():
            bound = self._configuration.find(name)
            if bound is None or bound.source is Source.DEFAULT:
                self.bind(name, binding)

    def value_of(self, name: str) -> Any:
        """What a parameter would get, macros and calls evaluated; None if it isn't bound."""
        if self._configuration.find(name) is None:
            return None
        owner, _, parameter = name.rpartition(".")
        selector = self._look_up(owner, name)[1]
        return copy.deepcopy(gin.query_parameter(f"{selector}.{parameter}"))

    def _check_macros(self) -> None:
        """gin accepts any macro's name, so a misspelt one would otherwise do nothing, silently."""
        bindings, used = self._configuration.bindings, dict[str, str]()
        for binding in bindings.values():
            self._configuration.filled(binding.value)
            references: list[Reference] = []
            map_references(references.append, binding.value)
            used.update({x.name: binding.place for x in references if x.is_macro})
        defined = [name for name in bindings if "." not in name]
        for name in defined:
            if (
                name not in used
                and bindings[name].source is not Source.DEFAULT
                and name not in task_macros().values()
            ):
                raise UserError(
                    f"{bindings[name].place}: {unknown('gin macro', name, used).message}"
                )
        for name in used.keys() - defined:
            try:
                gin.query_parameter(name)  # A constant.
            except ValueError:
                raise UserError(
                    f"{used[name]}: {unknown('gin macro', name, defined).message}"
                ) from None

    def finish(self, stated: Stated) -> tuple[str, Configuration]:
        """Call once everything is built. Returns every setting that was used, as text and as
        data, after refusing what the user set and nothing read."""
        imports = sorted({s.format() for s in self._imports}, key=lambda x: ("__gin__" not in x, x))
        text = (
            "".join(f"{line}\n" for line in imports)
            + "\n" * bool(imports)
            + gin.operative_config_str()
        )
        operative = Configuration()
        operative.read(text, "The configuration", Source.OWN_FILE)
        read = set(map(short, operative.bindings))
        for name, flag in stated.by_flag.items():
            if short(name) not in read:
                raise UserError(
                    f"{flag} has no effect: nothing in this agent or task reads {name}. Drop it."
                )
        for path, names in stated.by_file.items():
            if names and read.isdisjoint(map(short, names)):
                message = (
                    f"{path} has no effect: nothing in this agent or task reads {', '.join(names)}."
                )
                if not path.is_relative_to(resources.GIN_DIR):
                    raise UserError(message)
                _LOG.warning(message)
        return text, operative

    def code(self) -> list[Any]:
        """The modules that it imported, and the classes and functions that gin has called."""
        return [*self._modules, *(_REGISTRY[selector].wrapped for _, selector in _STORES[1])]


def task_macros() -> dict[str, str]:
    """The macro that stands for each of the parameters that have one."""
    shipped = Configuration()
    shipped.read_file(resources.GIN_DIR / "task.gin")
    return {name: x.value.name for name, x in shipped.bindings.items() if "." in name}
