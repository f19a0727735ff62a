"""What a run's folder holds, and what may and may not be done to it."""

import itertools
import json
import re
import shutil
import signal
import time

import pytest
import yaml
from helpers import RED_BLUE, TINY, TINY_VAE, assert_same_run, contents, params, rows
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import carla_tf
from carla_tf import UserError
from carla_tf.reports import runs
from carla_tf.runs.metrics_log import MetricsLog


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")


def test_the_folder_holds_what_the_docs_say(tiny_run):
    names = {path.name for path in tiny_run.glob("[!.]*")}
    assert names == {
        "config.gin",
        "run.json",
        "metrics.jsonl",
        "tensorboard",
        "checkpoints",
        "evaluation.json",
        "saved_model",
    }
    record = json.loads((tiny_run / "run.json").read_text())
    assert (record["format_version"], record["seed"], record["steps"]) == (2, 0, 128)
    assert "tensorflow" in record["versions"]
    assert {"approximate_kl", "clip_fraction", "explained_variance", "return"} <= set(
        rows(tiny_run)[0]
    )


def test_evaluate_repeats_the_runs_own_scores(tiny_run):
    stored = json.loads((tiny_run / "evaluation.json").read_text())["suites"]
    assert carla_tf.evaluate(tiny_run, episodes=2) == stored["causal_train"]
    assert (
        carla_tf.evaluate(tiny_run, episodes=2, contexts="causal_unseen") == stored["causal_unseen"]
    )


def test_config_gin_alone_reproduces_the_run(tiny_run, tmp_path):
    carla_tf.train(tmp_path, gin_files=[tiny_run / "config.gin"])
    assert_same_run(tmp_path, tiny_run)


def test_another_seed_differs(tiny_run, tmp_path):
    carla_tf.train(tmp_path, steps=1, seed=1, gin_params=[*TINY, "Experiment.test_suites=[]"])
    assert rows(tmp_path)[0]["weight_norm"] != rows(tiny_run)[0]["weight_norm"]


def test_evaluating_during_training_does_not_change_it(tiny_run, tmp_path):
    carla_tf.train(tmp_path, steps=128, gin_params=[*TINY, "Experiment.evaluate_every=1"])
    assert "evaluation/goal_reached" in rows(tmp_path)[0]
    assert [{k: v for k, v in row.items() if "/" not in k} for row in rows(tmp_path)] == rows(
        tiny_run
    )


def test_a_finished_run_only_prints_its_table_again(run, cli):
    before = contents(run)
    status, out, _ = cli("train", f"--root_dir={run}", "--steps=100", *params(TINY))
    assert status == 0 and "causal_unseen" in out and str(run / "saved_model") in out
    assert contents(run) == before


def test_more_steps_continue_the_run_on_the_longer_schedule(run, tiny_run):
    carla_tf.train(run, steps=256, gin_params=TINY)
    assert rows(run)[:2] == rows(tiny_run)
    rates = [row["learning_rate"] for row in rows(run)]
    assert [rate / rates[0] for rate in rates] == pytest.approx([1, 0.5, 0.5, 0.25])
    assert json.loads((run / "run.json").read_text())["extensions"] == [
        {"from_steps": 128, "to_steps": 256, "at_step": 128}
    ]
    assert "Experiment.steps = 256" in (run / "config.gin").read_text()
    events = EventAccumulator(str(run / "tensorboard")).Reload().Tensors("loss")
    assert [event.step for event in events] == [64, 128, 192, 256]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "Experiment.seed: 0 there, 1 now"),
        ({"steps": 64}, "128 there, 64 now"),
        ({"agent": "nc"}, "@Relational there, @NonContextual now"),
        ({"gin_params": [*TINY, "NOISE=8"]}, "GridTask.noise: 0.0 there, 8 now"),
    ],
)
def test_other_settings_are_refused_with_the_difference(run, changes, message):
    before = contents(run)
    with pytest.raises(UserError, match=message):
        carla_tf.train(run, **{"steps": 128, "gin_params": TINY, **changes})
    assert contents(run) == before


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "config.gin"])
def test_someone_elses_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match=name):
        carla_tf.train(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:100], lambda data: data[:9000] + b"\xff\x01" + data[9002:]],
    ids=["cut", "flipped"],
)
def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(run, tiny_run, damage):
    [data] = max(run.glob("checkpoints/*")).glob("state.data*")
    data.write_bytes(damage(data.read_bytes()))
    shutil.rmtree(run / "saved_model")
    carla_tf.train(run, steps=128, gin_params=TINY)
    assert_same_run(run, tiny_run)


def test_divergence_ends_the_run_and_keeps_the_last_good_checkpoint(tmp_path, cli):
    status, _, err = cli(
        "train", f"--root_dir={tmp_path}", "--steps=640", *params([*TINY, "PPO.learning_rate=1e30"])
    )
    assert status == 1 and "stopped being finite" in err and "Traceback" not in err
    assert [path.name for path in tmp_path.glob("checkpoints/*")] == ["00000000"]
    status, _, err = cli("evaluate", f"--model={tmp_path}")
    assert status == 2 and "hasn't finished" in err


@pytest.mark.slow
def test_an_outside_environment_trains_resumes_and_exports_with_a_vae(tmp_path):
    settings = {
        "agent": "carla_concat",
        "env": "helpers:Counter-v0",
        "gin_files": ["interventions/colour"],
        "gin_params": TINY + TINY_VAE,
    }
    carla_tf.train(tmp_path / "run", steps=64, **settings)
    result = carla_tf.train(tmp_path / "run", steps=1280, **settings)
    assert result["suites"]["helpers:Counter-v0"]["return"] == 6
    assert (
        carla_tf.evaluate(carla_tf.export(tmp_path / "run", tmp_path / "model"), greedy=True)[
            "return"
        ]
        == 6
    )


def test_a_finished_result_stays_usable_until_a_longer_one_replaces_it(run, tiny_run, monkeypatch):
    (warm_up := run / "saved_model/assets.extra/tf_serving_warmup_requests").write_text("mine")
    with monkeypatch.context() as patch:
        append = MetricsLog.append
        patch.setattr(
            MetricsLog, "append", lambda *x: (append(*x), signal.raise_signal(signal.SIGINT))
        )
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                carla_tf.train(run, gin_params=TINY)
    assert len(rows(run)) == 4
    result = json.loads((tiny_run / "evaluation.json").read_text())
    assert carla_tf.evaluate(run, episodes=2) == result["suites"]["causal_train"]
    assert carla_tf.train(run, steps=128, gin_params=TINY) == result
    [[found], _] = runs.find([run])
    assert (found.steps, len(found.learning)) == (128, 2)
    with pytest.raises(UserError, match="trained for 256 steps"):
        carla_tf.train(run, steps=192, gin_params=TINY)
    assert carla_tf.train(run, steps=320, gin_params=TINY) != result
    assert (
        json.loads((run / "run.json").read_text())["steps"] == 320 and warm_up.read_text() == "mine"
    )


def test_an_open_tensorboard_shows_no_step_twice(run):
    board = plugin_event_accumulator.EventAccumulator(str(run / "tensorboard")).Reload()
    time.sleep(1)  # Event files are ordered by the second in which they began.
    carla_tf.train(run, steps=192, gin_params=TINY)
    assert [event.step for event in board.Reload().Tensors("loss")] == [64, 128, 192]


@pytest.mark.parametrize(
    "where", ["PPO.clip", "ip = 0.3", "GridTask.grid", "Experiment.seed", "= @Rel"]
)
def test_a_config_that_is_cut_short_is_named(run, where):
    text = (run / "config.gin").read_text()
    (run / "config.gin").write_text(text[: text.index(where)])
    with pytest.raises(UserError, match="config.gin is cut short"):
        carla_tf.train(run, steps=192, gin_params=TINY)


def test_the_table_shows_greedy_play_and_says_which_suites_were_trained_on(tmp_path, cli):
    other = [{**context, "goal": "gold"} for context in RED_BLUE]
    suite = {
        "contexts": RED_BLUE,
        "test_suites": {"same": RED_BLUE, "half": RED_BLUE + other, "new": other},
    }
    (tmp_path / "mine.json").write_text(json.dumps(suite))
    flags = [f"--contexts={tmp_path / 'mine.json'}", "--steps=1", *params(TINY)]
    out = cli("train", f"--root_dir={tmp_path / 'run'}", *flags)[1]
    assert re.findall(r"(\w+) isn't wholly held out: (\d of its \d)", out) == [
        ("same", "2 of its 2"),
        ("half", "2 of its 4"),
    ]
    greedy = carla_tf.evaluate(tmp_path / "run", episodes=2, greedy=True)
    assert re.search(r"greedy mean +(\S+)", out)[1] == f"{greedy['goodies_left']:.3f}"
    assert (
        carla_tf.evaluate(tmp_path / "run", episodes=1, contexts=RED_BLUE[:1])["seen_in_training"]
        == 1
    )
    cli("report", tmp_path / "run", f"--output={tmp_path / 'report'}")
    assert "wholly held out: 2 of its 4" in (tmp_path / "report/index.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.slow
def test_a_run_whose_contexts_outgrow_a_users_file_resumes(tmp_path):
    colours = (f"#{value:06x}" for value in itertools.count(0x400000, 7))
    suite = [dict(zip(RED_BLUE[0], colours, strict=False)) for _ in range(1000)]
    # Being one list, it is saved once, with aliases. The run writes each of them out.
    tests = {f"copy{number}": suite for number in range(30)}
    (tmp_path / "big.yaml").write_text(yaml.dump({"contexts": RED_BLUE, "test_suites": tests}))
    bindings = [*TINY, "Experiment.test_suites=[]"]
    carla_tf.train(tmp_path / "run", contexts=tmp_path / "big.yaml", steps=1, gin_params=bindings)
    assert (tmp_path / "run/config.gin").stat().st_size > 4 * 2**20
    carla_tf.train(tmp_path / "run", gin_files=[tmp_path / "run/config.gin"], steps=128)
    assert len(rows(tmp_path / "run")) == 2
