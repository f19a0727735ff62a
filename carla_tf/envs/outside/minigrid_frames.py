"""MiniGrid's picture of a whole grid, without its array operations for each cell."""

from typing import Any, cast

import numpy as np
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj
from minigrid.minigrid_env import MiniGridEnv
from minigrid.wrappers import RGBImgObsWrapper


def _draws_as_usual(env: MiniGridEnv) -> bool:
    return type(env.grid) is Grid and all(
        getattr(getattr(env, name), "__func__", None) is getattr(MiniGridEnv, name)
        for name in ("get_frame", "get_full_render")
    )


def _in_sight(env: MiniGridEnv) -> set[tuple[int, int]]:
    size, (x, y), (ahead_x, ahead_y) = env.agent_view_size, env.agent_pos, env.dir_vec.tolist()
    columns, rows = np.nonzero(env.gen_obs_grid()[1])
    right, ahead = columns - size // 2, size - 1 - rows
    places = x + ahead * ahead_x - right * ahead_y, y + ahead * ahead_y + right * ahead_x
    return set(zip(places[0].tolist(), places[1].tolist(), strict=True))


def _tile(cell: WorldObj | None, direction: int | None, is_lit: bool, size: int) -> bytes:
    """Kept in MiniGrid's own cache, which a task clears when it changes how things look."""
    kept, key = Grid.tile_cache, (bytes, cell and cell.encode(), direction, is_lit, size)
    if key not in kept:
        kept[key] = Grid.render_tile(cell, direction, is_lit, size).astype(np.uint8).tobytes()
    return kept[key]


def _frame(env: MiniGridEnv, size: int) -> np.ndarray:
    grid, agent = env.grid, tuple(map(int, env.agent_pos))
    lit = _in_sight(env) if env.highlight else ()
    places = [(x, y) for y in range(grid.height) for x in range(grid.width)]
    tiles = [
        _tile(cell, env.agent_dir if place == agent else None, place in lit, size)
        for place, cell in zip(places, grid.grid, strict=True)
    ]
    blocks = np.frombuffer(b"".join(tiles), np.uint8).reshape(grid.height, grid.width, size, -1)
    return blocks.swapaxes(1, 2).reshape(grid.height * size, grid.width * size, 3)


class WholeGrid(RGBImgObsWrapper):
    """Gives the same pixels as its parent."""

    def observation(self, obs: dict[str, Any]) -> dict[str, Any]:
        env = cast(MiniGridEnv, self.unwrapped)
        if not _draws_as_usual(env):
            return super().observation(obs)
        return {**obs, "image": _frame(env, self.tile_size)}
