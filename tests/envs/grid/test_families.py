"""The families' splits, and that each asks for the attribute it is named after."""

import hashlib
import itertools
import json
import math

import gymnasium
import numpy as np
import pytest
from helpers import SEED, python

import carla_tf
from carla_tf.envs.grid import search
from carla_tf.envs.grid.board import Layout, Tile
from carla_tf.envs.grid.contexts import find_pairs
from carla_tf.envs.grid.families import FAMILIES, MOST, fresh_contexts
from carla_tf.envs.grid.scores import pair_god
from carla_tf.envs.grid.suites import load_suite
from carla_tf.envs.task import GridTask
from carla_tf.evaluation import episodes
from carla_tf.evaluation.players import OptimalPlayer

DECIDING = {
    "colours": ("agent", "goodie", "obstacle"),
    "shapes": ("agent_shape", "goodie_shape", "obstacle_shape"),
    "distractors": ("agent_shape", "goodie_shape", "obstacle_shape"),
    "textures": ("agent_texture", "goodie_texture", "obstacle_texture"),
    "controls": ("slip",),
}
PINNED = {
    "colours": "33d4e034",
    "shapes": "7d4b32b1",
    "textures": "094749a5",
    "distractors": "cf037b54",
    "controls": "104875f3",
}
MATCHING = [name for name in FAMILIES if name != "controls"]


def values(family, suite):
    return {getattr(x, field) for x in load_suite(suite).contexts for field in DECIDING[family]}


@pytest.mark.parametrize("family", FAMILIES)
def test_splits_share_no_value_and_training_sets_are_nested(family):
    names = (f"{family}:{MOST}", f"{family}_validation", f"{family}_test")
    for first, second in itertools.combinations(names, 2):
        assert values(family, first).isdisjoint(values(family, second))
    whole = load_suite(names[0]).contexts
    assert len(set(whole)) == MOST
    assert fresh_contexts(family)[0] == whole
    for count in (2, 8, 64):
        suite = load_suite(f"{family}:{count}")
        assert suite.contexts == whole[:count]
        assert [test.name for test in suite.test_suites] == [f"{family}_test"]
    for name in names:
        assert 2 * len(find_pairs(load_suite(name).contexts)) == len(load_suite(name))


def test_no_training_colour_is_near_a_held_out_one():
    training = {colour for x in load_suite(f"colours:{MOST}").contexts for colour in x[:4]}
    held_out = values("colours", "colours_test") | values("colours", "colours_validation")
    assert min(math.dist(a, b) for a in training for b in held_out) >= 30


def test_one_permutation_of_the_controls_is_the_test_suites_alone():
    names = (f"controls:{MOST}", "controls_validation", "controls_test")
    training, validation, test = ({x.controls for x in load_suite(n).contexts} for n in names)
    assert training == validation
    assert test - training == {(2, 1, 0)}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_benchmark_never_changes(family):
    """Published scores and stored runs name these suites, and don't list their contexts."""
    names = (f"{family}:{MOST}", f"{family}_validation", f"{family}_test")
    text = json.dumps([load_suite(name).to_document()["contexts"] for name in names])
    digest = hashlib.sha256(text.encode() + fresh_contexts(family)[1].tobytes()).hexdigest()
    assert digest[:8] == PINNED[family]


class Blind(OptimalPlayer):
    """Plays perfectly for the first context of each pair, which is all that it can do if it sees
    everything but the agent's own value; or as if the controls were always the usual ones."""

    def begin(self, played):
        state, first = played.state, self._task.suite.contexts[0]
        board = state.board.copy()
        if not self._task.suite.has_hidden_controls:
            second = (state.context % 2 == 1)[:, None] & (board >= Tile.GOODIE)
            board = np.where(second, Tile.GOODIE + Tile.OBSTACLE - board, board)
        layouts = map(Layout, board, state.position.tolist(), state.direction.tolist(), strict=True)
        self._plans = [search.best_plan(self._task, layout, first) for layout in layouts]


@pytest.mark.parametrize("family", MATCHING)
def test_only_the_deciding_attribute_tells_a_pair_apart(family):
    task = GridTask(f"{family}_test")
    agent, goodie, obstacle = DECIDING[family]
    for a, b in zip(task.suite.contexts[::2], task.suite.contexts[1::2], strict=True):
        own, other = getattr(a, goodie), getattr(a, obstacle)
        assert getattr(a, agent) == own != other
        assert b == a._replace(**{agent: other, goodie: other, obstacle: own})
    blind, best = (episodes.score(kind(task), task, 4) for kind in (Blind, OptimalPlayer))
    assert blind["obstacles_left"] - blind["goodies_left"] == pytest.approx(0, abs=0.05)
    assert pair_god(blind) == 0
    assert pair_god(best) > 0.9


def test_a_player_who_ignores_the_controls_does_no_better_than_chance():
    task = GridTask("controls_test")
    blind, best = (episodes.score(kind(task), task, 4) for kind in (Blind, OptimalPlayer))
    chance = carla_tf.evaluate("random", contexts="controls_test", episodes=4)
    assert blind["return"] < chance["return"] + 0.5
    assert best["return"] > 2.5


def test_no_frame_shows_the_controls():
    env = gymnasium.make("ContextualGrid-v0", contexts="controls_test")
    first = [env.reset(seed=0, options={"context": i})[0] for i in range(0, 48, 2)]
    assert len({frame.tobytes() for frame in first}) == 1


def tiles_of(contexts, count):
    """What the agent, the goodies and the obstacles look like in first frames that face east."""
    grid = GridTask(contexts).batched_env()
    state = grid.start(count, SEED)
    images = grid.observe(state, SEED)["image"].numpy()
    tiles = images.reshape(-1, 6, 8, 6, 8, 3).swapaxes(2, 3).reshape(-1, 36, 8, 8, 3)
    east = state.direction.numpy() == 0
    for frame, board in zip(tiles[east], state.board.numpy()[east], strict=True):
        yield frame[7], frame[board == Tile.GOODIE], frame[board == Tile.OBSTACLE]


def test_fresh_contexts_practically_never_repeat_and_keep_the_rule():
    seen = []
    for agent, goodies, obstacles in tiles_of("shapes:all", 4000):
        lit = [tile[..., 0].tobytes() for tile in (agent, *goodies, *obstacles)]
        assert lit[0] == lit[1] == lit[2] != lit[3] == lit[4]
        seen.append(lit[0] + lit[3])
    assert len(set(seen)) > 0.99 * len(seen) > 900


def test_a_distractors_colour_says_nothing_of_its_kind():
    same_kind, other_kind = [], []
    for _, goodies, obstacles in tiles_of("distractors:8", 4000):
        a, b, c = (tile[1:, 1:].max((0, 1)).tolist() for tile in (*goodies, obstacles[0]))
        same_kind.append(a == b)
        other_kind.append(a == c)
    np.testing.assert_allclose([np.mean(same_kind), np.mean(other_kind)], 1 / 6, atol=0.04)


def test_every_family_works_in_gymnasium_without_tensorflow():
    code = f"""
import gymnasium, sys
layout = ["######", "#>+..#", "#..-.#", "#.+..#", "#-..G#", "######"]
for family in {list(FAMILIES)}:
    for ending in (":8", ":all", "_test", "_validation"):
        env = gymnasium.make("carla_tf:ContextualGrid-v0", contexts=family + ending, offset=2)
        assert env.reset(options={{"layout": layout}})[1]["goodies_left"] == 2
print("tensorflow" in sys.modules)
"""
    assert python(code) == "False\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shape:8", "Did you mean 'shapes'"),
        ("colors:all", "Did you mean 'colours'"),
        ("texture_test", "Did you mean 'textures_test'"),
        ("shapes", "Did you mean 'shapes:8'"),
        *((f"shapes:{count}", "even number") for count in (7, 0, -2, 4098, "", "many", "²")),
    ],
)
def test_a_bad_name_gets_the_nearest(name, message):
    with pytest.raises(carla_tf.UserError, match=message):
        load_suite(name)
