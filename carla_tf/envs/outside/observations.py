"""Turns an observation of any common space into an image, a vector, or one of each."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from carla_tf.errors import UserError, unknown

_MAX_CHANNELS = 16
_LARGEST_TABLE = 1024  # A larger Box with several axes is more likely a picture than a vector.
Seen = dict[str, Any]


class BrokenSpace(Exception):
    """An observation isn't what its space declares."""


def _channels_last(frame: np.ndarray) -> np.ndarray:
    if frame.ndim == 4:
        return np.concatenate(list(map(_channels_last, frame)), -1)
    first = frame.ndim == 3 and frame.shape[0] < min(frame.shape[1:])
    return np.moveaxis(frame, 0, -1) if first else np.atleast_3d(frame)


def _is_unit(space: spaces.Box) -> bool:
    floats = np.issubdtype(space.dtype, np.floating)
    return bool(floats and space.low.min() >= 0 and space.high.max() <= 1)


def _is_image(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3, 4):
        return False
    pixels = space.dtype == np.uint8 or _is_unit(space)
    return pixels and _channels_last(space.low).shape[-1] <= _MAX_CHANNELS


def is_readable(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.values() if isinstance(space, spaces.Dict) else space
        return all(map(is_readable, inner))
    if isinstance(space, spaces.Box):
        return _is_image(space) or len(space.shape) < 2 or space.low.size <= _LARGEST_TABLE
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def _leaves(space: spaces.Space[Any], path: tuple[Any, ...]) -> list[tuple[tuple[Any, ...], Any]]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [(path, space)]
    inner = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return [leaf for key, part in inner for leaf in _leaves(part, (*path, key))]


class _Part:
    def __init__(self, path: tuple[Any, ...], space: Any) -> None:
        self.path, self.space, self.is_image = path, space, _is_image(space)
        self._unit, self._is_box = self.is_image and _is_unit(space), isinstance(space, spaces.Box)
        self.name = "/".join(map(str, path)) or ("frame" if self.is_image else "observation")

    def _array(self, observation: Any) -> np.ndarray:
        try:
            for key in self.path:
                observation = observation[key]
        except LookupError, TypeError:
            raise BrokenSpace(
                f"the observation lacks {self.name!r}, which its space has."
            ) from None
        array, shape = np.asarray(observation), self.space.shape
        fits = array.shape == shape or array.size == 1 == math.prod(shape)
        if not fits or array.dtype.kind not in "buif":
            raise BrokenSpace(
                f"the {self.name} is {array.dtype} of shape {array.shape}, but the observation "
                f"space declares numbers of shape {shape}."
            )
        return array

    def frame(self, observation: Any) -> np.ndarray:
        frame = levels = self._array(observation)
        if self._unit:
            levels = np.rint(np.multiply(frame, 255, dtype=np.result_type(frame, np.float32)))
        if levels.dtype != np.uint8 and not (
            levels.min() >= 0 and levels.max() <= 255 and (levels % 1 == 0).all()
        ):
            declared = "floats from 0 to 1" if self._unit else "whole numbers from 0 to 255"
            raise BrokenSpace(
                f"the {self.name} holds {frame.dtype} values from {frame.min()} to {frame.max()}, "
                f"but the observation space declares {declared}."
            )
        return _channels_last(levels)

    def numbers(self, observation: Any) -> list[float]:
        array = self._array(observation)
        if self._is_box:
            numbers = array.ravel().tolist()
            if math.hypot(*numbers) < 1e18:  # Their squares are summed in float32.
                return numbers
        elif self.space.contains(whole := array.astype(int).reshape(self.space.shape)):
            return np.asarray(spaces.flatten(self.space, whole)).tolist()
        raise BrokenSpace(f"the {self.name} is {array.tolist()}, not finite and in {self.space}.")


class Reader:
    """Images are joined along their channels, and all else as Gymnasium's `flatten` joins it.

    Attributes:
      space: the environment's own, with only the chosen keys.
      vector_parts: the name and size of each part of the vector, in order.
    """

    def __init__(self, space: spaces.Space[Any], keys: Sequence[str] | None, name: str) -> None:
        if isinstance(space, spaces.Dict) and keys:
            if wrong := [key for key in keys if key not in space.spaces]:
                raise unknown("observation key", wrong[0], space.spaces)
            space = spaces.Dict([(key, space[key]) for key in keys])
        elif keys and list(keys) != ["image"]:
            raise UserError(f"{name}'s observations aren't a Dict, so they have no {keys[-1]!r}.")
        if not is_readable(space):
            raise UserError(
                f"{name} has the observation space {space}. An image must be a Box of uint8 or of "
                f"floats from 0 to 1, with at most {_MAX_CHANNELS} channels; for a vector, add "
                "gymnasium.wrappers:FlattenObservation to GymTask.wrappers."
            )
        self.space, parts = space, [_Part(*leaf) for leaf in _leaves(space, ())]
        self._images = [part for part in parts if part.is_image]
        self._others = [part for part in parts if not part.is_image]
        self.vector_parts = [(part.name, spaces.flatdim(part.space)) for part in self._others]
        self.vector_size = sum(size for _, size in self.vector_parts)
        self.is_one_frame = len(parts) == len(self._images) == 1 and parts[0].space.low.ndim < 4
        shapes = [_channels_last(part.space.low).shape for part in self._images]
        if len({shape[:2] for shape in shapes}) > 1:
            raise UserError(
                f"{name}'s images differ in size: {shapes}. Resize them with GymTask.wrappers, or "
                "pick one with GymTask.observation_keys."
            )
        channels = sum(shape[2] for shape in shapes)
        self.image_shape = (shapes[0][0], shapes[0][1], channels) if shapes else None

    def __call__(self, observation: Any) -> Seen:
        """Always a copy: many environments write every observation into one array."""
        seen: Seen = {}
        if self._images:
            frames = [part.frame(observation) for part in self._images]
            seen["image"] = np.concatenate(frames, -1, dtype=np.uint8, casting="unsafe")
        if self._others:
            seen["vector"] = [x for part in self._others for x in part.numbers(observation)]
        return seen

    def chosen(self, observation: Any) -> Any:
        """The observation as it came, but for the keys that are hidden."""
        keyed = isinstance(self.space, spaces.Dict)
        return {key: observation[key] for key in self.space} if keyed else observation  # type: ignore[attr-defined]


def stacked(seen: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    return {
        name: np.array([one[name] for one in seen], dtype)
        for name, dtype in (("image", np.uint8), ("vector", np.float32))
        if name in seen[0]
    }
