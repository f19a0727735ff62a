import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from helpers import SMALL_PPO, TINY, contents, frames, iteration_of, python

import carla_tf
from carla_tf import UserError, resources
from carla_tf.checkpoints import Checkpoints
from carla_tf.envs.task import GridTask
from carla_tf.serving import export


def test_tensorflow_alone_serves_the_trained_policys_logits(tiny_run, tmp_path, monkeypatch):
    images = frames(1000)
    with iteration_of(None, *TINY) as iteration:
        assert Checkpoints(tiny_run / "checkpoints", iteration.state()).restore() == 2
        network = iteration.agent.network
    logits, value, _ = network.step(network.precompute({"image": tf.constant(images)}), None)
    np.save(tmp_path / "images.npy", images)
    for name in ("TF_USE_LEGACY_KERAS", "TF_ENABLE_ONEDNN_OPTS"):
        monkeypatch.delenv(name)
    code = f"""
import sys, numpy as np, tensorflow as tf
model = tf.saved_model.load({str(tiny_run / "saved_model")!r})
for count in (1, 1000):
    outputs = model.signatures["serving_default"](image=tf.constant(np.load("images.npy")[:count]))
    np.savez(f"{{count}}.npz", **outputs)
assert not {{"carla_tf", "tf_agents", "gin", "tensorflow_probability"}} & set(sys.modules)
"""
    python(code, cwd=tmp_path)
    for count in (1, 1000):
        with np.load(tmp_path / f"{count}.npz") as served:
            assert set(served) == {"action", "sampled_action", "logits", "value"}
            np.testing.assert_allclose(served["logits"], logits[:count], atol=1e-4)
            np.testing.assert_allclose(served["value"], value[:count], atol=1e-4)
            np.testing.assert_array_equal(served["action"], served["logits"].argmax(1))


@pytest.mark.parametrize(
    "agent",
    [
        pytest.param(name, marks=() if name in ("relational", "carla_lstm") else pytest.mark.slow)
        for name in resources.gin_files("agents")
    ],
)
def test_every_agent_exports_evaluates_and_runs_in_litert(agent, tmp_path):
    with iteration_of(
        agent, *(["Online.queue_size=10"] if agent == "carla_online" else [])
    ) as iteration:
        network, task = iteration.agent.network, GridTask()
    rng = np.random.default_rng(0)
    for weight in network.rl_weights:
        weight.assign_add(0.05 * rng.normal(size=weight.shape).astype(np.float32))
    record = {"agent": agent, "task": task.settings(), "test_tasks": {}}
    export.write(export.policy_of(network, record), tmp_path / "model")

    inputs = {"image": frames(3), "context": np.int32([0, 7, 2]), "first": np.zeros(3, bool)}
    inputs |= {"last_action": np.int32([2, 0, 1]), "last_reward": np.float32([1, -0.01, -1])}
    state = rng.normal(size=(3, network.state_size)).astype(np.float32)
    senses = tf.nest.map_structure(tf.constant, inputs)
    logits, _, following = network.step(network.precompute(senses), state)
    served = carla_tf.load_policy(tmp_path / "model")(**inputs, state=state)
    np.testing.assert_allclose(served["logits"], logits, atol=1e-4)
    np.testing.assert_allclose(served.get("state", state), following, atol=1e-5)
    assert len(carla_tf.evaluate(tmp_path / "model", episodes=1)["per_context"]) == 8

    path = carla_tf.export(tmp_path / "model", tmp_path / "policy.tflite", "tflite")
    interpreter = Interpreter(str(path))
    assert not [op for op in interpreter._get_ops_details() if op["op_name"].startswith("Flex")]
    runner, inputs = interpreter.get_signature_runner(), {**inputs, "state": state}
    lite = runner(**{name: inputs[name] for name in runner.get_input_details()})
    np.testing.assert_allclose(lite["logits"], logits, atol=1e-3)


def test_gt_is_scored_only_on_contexts_that_it_has_a_slot_for(tmp_path):
    result = carla_tf.train(
        tmp_path, agent="gt", steps=1, gin_params=[*SMALL_PPO, "Experiment.evaluation_episodes=1"]
    )
    assert (list(result["suites"]), list(result["skipped"])) == (
        ["causal_train"],
        ["causal_seen", "causal_unseen"],
    )
    with pytest.raises(UserError, match="no slot for 56"):
        carla_tf.evaluate(tmp_path, contexts="causal_unseen")


def test_export_replaces_only_an_earlier_export(tiny_run, tmp_path):
    for _ in range(2):
        carla_tf.export(tiny_run, tmp_path / "served" / "1")
    assert carla_tf.evaluate(tmp_path / "served", episodes=2) == carla_tf.evaluate(
        tiny_run, episodes=2
    )
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path), contents(tiny_run)
    for output, format in [
        (tmp_path, "saved_model"),
        (tmp_path / "notes.txt", "saved_model"),
        (tmp_path / "notes.txt", "tflite"),
        (tiny_run, "saved_model"),
        (tiny_run / "saved_model", "saved_model"),
    ]:
        with pytest.raises(UserError, match="Pick another --output"):
            carla_tf.export(tiny_run, output, format)
    assert (contents(tmp_path), contents(tiny_run)) == before


@pytest.mark.parametrize(
    "part",
    [
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
        "assets.extra/carla_tf.json",
    ],
)
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_half_written_model_is_named(tiny_run, tmp_path, cli, part, kept):
    path = shutil.copytree(tiny_run / "saved_model", tmp_path / "model") / part
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    status, _, err = cli("evaluate", f"--model={tmp_path / 'model'}")
    assert status == 2 and str(tmp_path / "model") in err


def test_a_newer_format_is_refused(tiny_run, tmp_path):
    record = (
        shutil.copytree(tiny_run / "saved_model", tmp_path / "model") / "assets.extra/carla_tf.json"
    )
    record.write_text(json.dumps({**json.loads(record.read_text()), "format_version": 99}))
    with pytest.raises(UserError, match="format version 99.*Upgrade"):
        carla_tf.load_policy(tmp_path / "model")


def test_a_policy_refuses_frames_that_it_would_misread(tiny_run):
    with pytest.raises(UserError, match="uint8"):
        carla_tf.load_policy(tiny_run)(frames(1) / 255)


def test_files_that_the_user_added_outlive_another_export_even_of_a_read_only_run(
    tiny_run, tmp_path
):
    source = shutil.copytree(tiny_run, tmp_path / "run")
    for path in [*source.rglob("*"), source]:
        path.chmod(0o555)
    output = carla_tf.export(source, tmp_path / "served")
    assert all(path.stat().st_mode & 0o200 for path in [output, *output.rglob("*")])
    added = [output / "assets.extra/tf_serving_warmup_requests", output / "NOTES.txt"]
    for path in added:
        path.write_text("mine")
    carla_tf.export(source, output)
    assert [path.read_text() for path in added] == ["mine"] * 2


@pytest.mark.parametrize("model", ["shipped", "new"])
def test_both_exports_sample_actions_afresh_with_their_probabilities(model, tiny_run, tmp_path):
    source, images = "cam" if model == "shipped" else tiny_run, frames(30, contexts="causal_unseen")
    logits = carla_tf.load_policy(source)(images)["logits"]
    image = images[[np.argmin(tf.nn.softmax(logits).numpy().max(1))]]
    saved = tf.saved_model.load(str(carla_tf.export(source, tmp_path / "model")))
    lite = Interpreter(str(carla_tf.export(source, tmp_path / "a.tflite", "tflite")))
    for serve in (saved.signatures["serving_default"], lite.get_signature_runner()):
        outputs = [serve(image=image) for _ in range(600)]
        shares = np.bincount([int(x["sampled_action"][0]) for x in outputs], minlength=3) / 600
        np.testing.assert_allclose(shares, tf.nn.softmax(outputs[0]["logits"])[0], atol=0.1)
        assert shares.max() < 0.95
