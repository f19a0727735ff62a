"""Pictures of frames: contact sheets and animations."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

_TILE_PIXELS = 144


def in_colour(frames: np.ndarray) -> np.ndarray:
    """uint8 [..., height, width, channels] as RGB. Of a stack of frames, the last."""
    return frames[..., [-1] * 3] if frames.shape[-1] % 3 else frames[..., -3:]


def enlarged(frames: np.ndarray) -> np.ndarray:
    scale = max(_TILE_PIXELS // max(frames.shape[-3:-1]), 1)
    return in_colour(frames).repeat(scale, -3).repeat(scale, -2)


def sheet(frames: np.ndarray) -> Image.Image:
    """uint8 [rows, columns, height, width, channels] side by side, enlarged, with white gaps."""
    large = enlarged(frames)
    spaced = np.pad(large, [(0, 0), (0, 0), (3, 3), (3, 3), (0, 0)], constant_values=255)
    rows, columns, height, width, _ = spaced.shape
    return Image.fromarray(spaced.swapaxes(1, 2).reshape(rows * height, columns * width, 3))


def animation(episodes: Sequence[Sequence[np.ndarray]], columns: int = 4) -> bytes:
    """A GIF of episodes side by side. Those that end early hold their last frame."""
    columns = min(columns, len(episodes))
    blanks = [np.full_like(episodes[0][0], 255)] * (-len(episodes) % columns)
    pictures = []
    for step in range(max(map(len, episodes))):
        frames = np.stack([episode[min(step, len(episode) - 1)] for episode in episodes] + blanks)
        pictures.append(sheet(frames.reshape(-1, columns, *frames.shape[1:])))
    output = io.BytesIO()
    durations = [250] * (len(pictures) - 1) + [1500]
    pictures[0].save(
        output, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0
    )
    return output.getvalue()
