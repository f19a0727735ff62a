"""The default agent, and its shaping, suit the task."""

import pytest
from helpers import RED_BLUE, TINY, params

from carla_tf.config.settings import Settings
from carla_tf.envs.task import GridTask
from carla_tf.runs.assembly import assembled


def pair(agent, goodie, obstacle, other_agent, goal="plum"):
    return [
        {"agent": agent, "goodie": goodie, "obstacle": obstacle, "goal": goal},
        {"agent": other_agent, "goodie": obstacle, "obstacle": goodie, "goal": goal},
    ]


@pytest.mark.parametrize(
    ("contexts", "agent"),
    [
        *(
            (name, "relational")
            for name in ("causal_train", "causal_unseen", "carla90", "random_colours")
        ),
        (RED_BLUE, "relational"),
        (pair("blue", "red", "blue", "red"), "relational"),  # Collect what differs from you.
        (pair("navy", "navy", "darkblue", "darkblue"), "nc"),
        (pair("white", "red", "blue", "gold"), "nc"),  # The agent's colour is only a sign.
        (pair("white", "red", "blue", "white")[:1], "nc"),  # Red is good.
        (pair("#101010", "#101010", "blue", "blue"), "nc"),
        (RED_BLUE + pair("gold", "teal", "gold", "teal"), "nc"),  # Two opposite rules.
    ],
)
def test_relational_is_the_default_where_equal_colours_carry_the_rule(contexts, agent):
    assert GridTask(contexts).default_agent == agent


@pytest.mark.parametrize(
    ("settings", "encoder", "penalty"),
    [
        ({}, "@Relational", 0.1),
        ({"gin_params": ["NOISE=1", "CUE_STEPS=1"]}, "@Relational", 0.1),
        ({"gin_params": ["VIEW_SIZE=3", "GRID_SIZE=8"]}, "@Relational", 0),
        ({"gin_params": ["GridTask.step_reward=0.1"]}, "@Relational", 0),
        ({"gin_params": ["GridTask.obstacle_reward=-9"]}, "@Relational", 0),
        ({"gin_params": ["VIEW_SIZE=3", "PPO.revisit_penalty=0.1"]}, "@Relational", 0.1),
        ({"env": "Counter-v0"}, "@NonContextual", 0),
        ({"env": "Counter-v0", "agent": "relational"}, "@Relational", 0),
    ],
)
def test_no_default_reshapes_a_reward_where_that_can_change_the_best_policy(
    settings, encoder, penalty
):
    with assembled(Settings(**settings)) as assembly:
        found = assembly.settings
    assert (found["Experiment.encoder"], found["PPO.revisit_penalty"]) == (encoder, penalty)


def test_the_command_says_which_agent_it_chose(cli, tmp_path):
    for _ in range(2):
        status, _, err = cli(
            "train", f"--root_dir={tmp_path}", "--env=Counter-v0", "--steps=1", *params(TINY)
        )
        assert status == 0 and "Using the agent nc" in err


@pytest.mark.parametrize(
    ("contexts", "settings", "agent"),
    [
        *((x, {}, "role_filler") for x in ("shapes:8", "textures:all", "distractors:32")),
        ("colours:8", {"offset": 1}, "role_filler"),
        ("causal_train", {"random_floor": True}, "role_filler"),
        ("colours:8", {}, "relational"),
        ("shapes:8", {"view_size": 3}, "nc"),
    ],
)
def test_role_filler_is_the_default_where_relational_cannot_see(contexts, settings, agent):
    assert GridTask(contexts, **settings).default_agent == agent


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"contexts": "shapes:8"}, [4e-3, 1, 0.3]),
        ({}, [4e-3, 1, 0.3]),
        ({"env": "Counter-v0"}, [1e-3, 0, 0]),
        ({"env": "Counter-v0", "gin_params": ["PPO.greedy_share=0.5"]}, [1e-3, 0.5, 0]),
    ],
)
def test_role_filler_is_cautious_on_tasks_that_it_was_not_tuned_on(settings, expected):
    names = ["PPO.learning_rate", "PPO.greedy_share", "RoleFillerAttention.invariance_weight"]
    with assembled(Settings("role_filler", **settings)) as assembly:
        assert [assembly.settings[name] for name in names] == expected
