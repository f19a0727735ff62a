import gymnasium
import numpy as np
import pytest
from minigrid.core.constants import COLORS
from minigrid.core.grid import Grid
from minigrid.envs import EmptyEnv

from carla_tf.envs.outside.minigrid_frames import WholeGrid


def assert_drawn_as_minigrid_does(env):
    wrapped, rng = WholeGrid(env, 8), np.random.default_rng(0)
    seen = wrapped.reset(seed=0)[0]
    for action in rng.choice(6, 150, p=[0.15, 0.15, 0.4, 0.1, 0.05, 0.15]):
        expected = env.unwrapped.get_frame(env.unwrapped.highlight, 8)
        np.testing.assert_array_equal(seen["image"], expected, strict=True)
        seen, _, *ending, _ = wrapped.step(action)
        if any(ending):
            seen = wrapped.reset()[0]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MiniGrid-DoorKey-5x5-v0", {}),
        ("MiniGrid-DoorKey-6x6-v0", {"highlight": False}),
        ("MiniGrid-KeyCorridorS3R1-v0", {"agent_view_size": 3}),
        ("MiniGrid-LavaGapS5-v0", {"agent_view_size": 9}),
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", {}),
        ("BabyAI-Open-v0", {}),
    ],
)
def test_the_pixels_are_minigrids(name, settings):
    assert_drawn_as_minigrid_does(gymnasium.make(name, **settings))


def test_a_task_may_change_its_colours(monkeypatch):
    env = WholeGrid(EmptyEnv(size=5, highlight=False), 8)
    env.reset(seed=0)
    monkeypatch.setitem(COLORS, "green", np.array([10, 20, 30]))
    monkeypatch.setattr(Grid, "tile_cache", {})
    assert env.reset(seed=0)[0]["image"][28, 28].tolist() == [10, 20, 30]


@pytest.mark.parametrize("method", ["get_frame", "get_full_render"])
def test_a_tasks_own_drawing_is_kept(method):
    def negative(self, *arguments, **options):
        return 255 - getattr(EmptyEnv, method)(self, *arguments, **options)

    assert_drawn_as_minigrid_does(type("Negative", (EmptyEnv,), {method: negative})(size=5))
