"""Safe, bounded parsing of the YAML and JSON files that users write."""

from pathlib import Path
from typing import Any

import yaml

from carla_tf.errors import UserError

MAX_DEPTH = 20


class PlacedMapping(dict[Any, Any]):
    """A mapping that knows which line it starts on."""

    line = 0


class _Loader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"it nests deeper than the limit of {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Drops overridden keys, or chained merges would grow exponentially.
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                name = repr(key.value) if isinstance(key, yaml.ScalarNode) else "here"
                problem = f"the key {name} is repeated or isn't a name"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def _construct_mapping(loader: _Loader, node: yaml.MappingNode) -> PlacedMapping:
    mapping = PlacedMapping(loader.construct_mapping(node, deep=True))
    mapping.line = node.start_mark.line + 1
    return mapping


_Loader.add_constructor("tag:yaml.org,2002:map", _construct_mapping)


def parse(text: str, path: Path) -> Any:
    # JSON is YAML, apart from the tabs that it may be indented with.
    if path.suffix.lower() == ".json":
        text = text.replace("\t", " ")
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: can't be read as YAML or JSON: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} can't be read as YAML or JSON: {error}") from None
    if document is None:
        raise UserError(f"{path} is empty.")
    return document
