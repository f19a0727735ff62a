"""Reads that name what is wrong, and writes that a kill or a full disk can't leave half done."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carla_tf.errors import UserError

FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".carla-partial"
_MAX_TEXT_BYTES = 4 * 2**20


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path for a file or folder that becomes `target` once it is whole and on disk."""
    draft = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    try:
        yield draft
        for path in (draft, *draft.rglob("*")):
            if path.is_file():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        if draft.is_dir():
            remove(target)
        draft.replace(target)
    finally:
        remove(draft)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_text(path: Path) -> str:
    """Reads a file that a user may have written."""
    try:
        if path.stat().st_size > _MAX_TEXT_BYTES:
            raise UserError(f"{path} is larger than the limit of {_MAX_TEXT_BYTES // 2**20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} isn't UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from error


def read_versioned(path: Path) -> dict[str, Any]:
    """Reads a JSON record with a `format_version`, refusing one from a newer release."""
    record = read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise UserError(f"{path} wasn't written by carla-tf: it has no format_version.")
    if record["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {record['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade carla-tf."
        )
    return record
