import json

import pytest

from carla_tf.benchmark import runner
from carla_tf.benchmark.cases import CASES


def test_each_timing_is_set_against_its_own_turn_of_the_peer():
    drifting = runner.judge(CASES["ppo_nc"], [300, 30, 200], [100, 10, 200])
    assert drifting["ratios"] == {"median": 3, "low": 1, "high": 3} and drifting["met"]
    race = runner.judge(CASES["solve_cartpole"], [4], [6])
    assert (race["times_the_peer"], race["met"]) == (1.5, False)
    assert runner.judge(CASES["help"], [0.5, 2, 3])["met"] is False
    assert runner.judge(CASES["ppo_nc"], [190])["met"] is None


def test_the_command_measures_the_cases_asked_for(cli):
    status, out, _ = cli(
        "benchmark", "--cases=gymnasium_env,mistyped_flag", "--repeats=1", "--json"
    )
    cases = json.loads(out)["cases"]
    assert status == 0 and list(cases) == ["mistyped_flag", "gymnasium_env"]
    assert all(case["median"] > 0 for case in cases.values())


@pytest.mark.slow
def test_the_peer_has_the_same_network():
    pytest.importorskip("stable_baselines3")
    from carla_tf.benchmark import peer

    assert sum(x.numel() for x in peer.build("papers/cam").policy.parameters()) == 91_620
