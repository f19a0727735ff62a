import dataclasses
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from helpers import (
    RED_BLUE,
    TINY,
    TINY_VAE,
    assert_same_run,
    contents,
    finish,
    launch,
    params,
    python,
    wait_for,
)

import carla_tf
from carla_tf import UserError
from carla_tf.runs import snapshots
from carla_tf.runs.assembly import assembled
from carla_tf.runs.run_folder import RunFolder
from carla_tf.sweeps import driver, plan

QUICK = [*TINY, "Experiment.test_suites=[]"]


def test_jobs_are_the_product_of_agents_seeds_and_values():
    vary = ["NOISE=[0, 8]", "Experiment.intervention=[None, @ColourIntervention()]"]
    jobs = plan.jobs_of(plan.plan_for(["nc", "cam"]), vary, {"steps": 5})
    assert len({job.name for job in jobs}) == 2 * 3 * 2 * 2
    last = jobs[-1].settings
    assert (last.agent, last.seed, last.steps) == ("cam", 2, 5)
    assert last.gin_params == ["NOISE=8", "Experiment.intervention=@ColourIntervention()"]


def test_a_variant_and_then_a_flag_replace_the_values_that_a_plan_varies(tmp_path):
    (path := tmp_path / "plan.yaml").write_text(
        """
        seeds: [0]
        vary: ["NOISE = [0, 4, 8]", "OFFSET = [1]"]
        variants:
          every: {}
          some: {vary: ["NOISE=[2]"]}
        """
    )

    def names(vary):
        return [job.name for job in plan.jobs_of(plan.read_plan(str(path)), vary, {})]

    assert names([]) == [
        *(f"every_NOISE={x}_OFFSET=1/seed0" for x in (0, 4, 8)),
        "some_OFFSET=1_NOISE=2/seed0",
    ]
    assert names({"NOISE": [6]}) == [f"{x}_OFFSET=1_NOISE=6/seed0" for x in ("every", "some")]


def test_a_variants_name_cannot_lead_out_of_the_sweep():
    [job] = plan.jobs_of(plan.Plan({"../../$(x) y": {}}, seeds=[0]), [], {})
    assert job.name == "x_y/seed0"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agents=nc,camm"], "Did you mean 'cam'"),
        (["--seeds=1,1"], "listed twice"),
        (["--seeds=a"], "whole numbers"),
        (["--vary=NOISE=8"], "must look like"),
        (["--vary=NOISE=[1, 1]"], "share the folder"),
        (["--workers=0"], "at least 1"),
        (["--workers=2", "--ray_address=127.0.0.1:1"], "no effect"),
        (["--plan=cam_table"], "Did you mean 'cam_table1'"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(cli, tmp_path, flags, message):
    status, _, err = cli("sweep", f"--root_dir={tmp_path / 'sweep'}", *flags)
    assert status == 2 and message in err
    assert not (tmp_path / "sweep").exists()


def test_a_plans_mistakes_are_named(tmp_path):
    (tmp_path / "plan.yaml").write_text("variants:\n  mine: {agnet: nc}\n")
    with pytest.raises(UserError, match="variant 'mine'.*Did you mean 'agent'"):
        plan.read_plan(str(tmp_path / "plan.yaml"))


@pytest.mark.slow
@pytest.mark.parametrize("name", plan.shipped_plans())
def test_every_variant_of_a_shipped_plan_builds(name):
    chosen = plan.read_plan(name)
    for label, variant in chosen.variants.items():
        job = plan.jobs_of(dataclasses.replace(chosen, variants={label: variant}), [], {})[-1]
        with assembled(job.settings) as assembly:
            assert assembly.name == label


@pytest.mark.slow
def test_a_local_sweep_shares_the_vae_survives_a_failure_then_skips_and_resumes(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("CARLA_TF_CACHE", str(tmp_path / "cache"))
    root = tmp_path / "sweep"
    flags = [f"--root_dir={root}", "--agents=darla", "--steps=64", *params(QUICK + TINY_VAE)]
    status, out, _ = cli("sweep", *flags, "--seeds=0", "--vary=PPO.clip=[-1, 0.1, 0.2]")
    assert status == 1 and out.count("finished") == 2
    assert "darla_PPO.clip=-1/seed0 failed: PPO.clip must be above 0" in out
    assert sum("Training a VAE" in log.read_text() for log in root.glob("*/*.log")) == 1

    intact, broken = root / "darla_PPO.clip=0.1/seed0", root / "darla_PPO.clip=0.2/seed0"
    before = contents(intact.parent)
    (broken / "evaluation.json").unlink()
    status, out, _ = cli("sweep", *flags, "--seeds=0", "--vary=PPO.clip=[0.1, 0.2]")
    assert status == 0 and [line.split()[1] for line in out.splitlines()[1:]] == [
        "skipped",
        "finished",
    ]
    assert contents(intact.parent) == before
    assert "Resuming after 64" in broken.with_suffix(".log").read_text()


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Two nodes on 127.0.0.1 that report nothing to anyone."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps every address on loopback.
    # Without this file, Ray asks cloud metadata servers where it is, even with statistics off.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("CARLA_TF_CACHE", str(tmp_path / "the nodes' cache"))
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 * 2**20}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        yield nodes, nodes.add_node(**node)
    finally:
        nodes.shutdown()


@pytest.mark.slow
def test_a_ray_sweep_survives_losing_a_node_and_gives_the_local_result(
    cluster, tmp_path, monkeypatch
):
    nodes, second = cluster
    monkeypatch.setenv("CARLA_TF_CACHE", str(tmp_path / "cache"))
    # The nodes can't import this module unless the sweep sends it to them.
    (tmp_path / "sent_agent.py").write_text(
        "import gin\nfrom carla_tf.networks.encoders import Darla\n"
        "gin.external_configurable(Darla, 'Sent')\n"
    )
    (tmp_path / "sent.gin").write_text("import sent_agent as sent\nExperiment.encoder = @Sent\n")
    root, bindings = tmp_path / "sweep", QUICK + TINY_VAE
    flags = [f"--agents={tmp_path / 'sent.gin'}", "--seeds=0,1", "--steps=32000", *params(bindings)]
    process = launch("sweep", f"--root_dir={root}", f"--ray_address={nodes.address}", *flags)
    wait_for(lambda: len(list(root.glob("*/*/run.json"))) == 2, process)
    assert not any(json.loads(path.read_text())["finished"] for path in root.glob("*/*/run.json"))
    nodes.remove_node(second, allow_graceful=False)

    status, out, err = finish(process)
    assert status == 0 and out.count("finished") == 2 and "lost its worker" in err
    assert not (tmp_path / "the nodes' cache").exists()
    assert sum(log.read_text().count("Training a VAE") for log in root.glob("*/*.log")) == 1
    seed = int(err.partition(" lost its worker")[0][-1])
    carla_tf.train(
        tmp_path / "local", agent=tmp_path / "sent.gin", seed=seed, steps=32000, gin_params=bindings
    )
    assert_same_run(root / f"sent/seed{seed}", tmp_path / "local")


@pytest.mark.slow
def test_the_runs_of_a_killed_sweep_save_and_stop(tmp_path):
    process = launch(
        "sweep", f"--root_dir={tmp_path}", "--seeds=0", "--steps=10000000", *params(QUICK)
    )
    metrics, log = tmp_path / "relational/seed0/metrics.jsonl", tmp_path / "relational/seed0.log"
    wait_for(lambda: metrics.exists() and metrics.stat().st_size, process)
    os.kill(process.pid, signal.SIGKILL)
    finish(process)
    wait_for(lambda: "Stopped and saved" in log.read_text())
    assert int(max(metrics.parent.glob("checkpoints/*")).name) == metrics.read_text().count("\n")


def test_a_plans_names_are_text_as_typed_and_fit_a_folder(tmp_path):
    names = ["0", "off", "on", "0.1", "0.10", "null", "2027-01-04", "色" * 100]
    (tmp_path / "plan.yaml").write_text(
        f"variants: {{{', '.join(f'{x}: {{}}' for x in names)}}}", encoding="utf-8"
    )
    chosen = plan.read_plan(str(tmp_path / "plan.yaml"))
    assert list(chosen.variants) == names
    for job in plan.jobs_of(chosen, [], {}):
        (tmp_path / job.name).mkdir(parents=True)
    (tmp_path / "plan.yaml").write_text(
        "seeds:\xa0['1']\nvariants: {a: {steps: 1e6}}", encoding="utf-8"
    )
    [job] = plan.jobs_of(plan.read_plan(str(tmp_path / "plan.yaml")), [], {})
    assert (job.name, job.settings.steps) == ("a/seed1", 1_000_000)
    (tmp_path / "plan.yaml").write_text("variants: {a: {agent: [nc, cam]}}")
    with pytest.raises(UserError, match="agent must be one name"):
        plan.read_plan(str(tmp_path / "plan.yaml"))


def test_a_job_changes_with_every_file_that_it_includes_or_names(tmp_path):
    (tmp_path / "mine.gin").write_text(
        f"include 'common.gin'\nGridTask.contexts = {str(tmp_path / 'c.yaml')!r}"
    )
    (tmp_path / "common.gin").write_text("NOISE = 0")
    seen = set()
    for name, text in (
        ("c.yaml", "a"),
        ("common.gin", "NOISE = 1"),
        ("common.gin", "NOISE = 2"),
        ("c.yaml", "b"),
    ):
        (tmp_path / name).write_text(text)
        seen.add(plan.jobs_of(plan.plan_for([str(tmp_path / "mine.gin")]), [], {})[0].fingerprint())
    assert len(seen) == 4


@pytest.mark.slow
def test_a_sweep_refuses_a_run_whose_code_has_changed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "import gin, tf_keras\ngin.register('Pool')(lambda: tf_keras.layers.MaxPool2D(8))\n"
    (tmp_path / "pooling.py").write_text(text)
    (tmp_path / "pool.gin").write_text("import pooling\nExperiment.encoder = @Pool\n")
    flags = ["--root_dir=sweep", "--agents=pool.gin", "--seeds=0", "--steps=1", *params(QUICK)]
    assert [cli("sweep", *flags)[1].split()[4] for _ in range(2)] == ["finished", "skipped"]
    (tmp_path / "pooling.py").write_text(text.replace("Max", "Avg"))
    assert "pooling.py changed" in cli("sweep", *flags)[1]
    assert cli("sweep", *flags, "--accept_code_changes")[0] == 0


def test_with_no_agents_a_sweep_gets_the_tasks_and_an_old_one_keeps_its_own(tmp_path):
    assert driver.default_plan(tmp_path, None, None).variants == {"relational": {}}
    assert driver.default_plan(tmp_path, None, "Counter-v0").variants == {"nc": {}}
    (tmp_path / "sweep.json").write_text('{"format_version": 1, "finished": {}}')
    assert driver.default_plan(tmp_path, None, "Counter-v0").variants == {
        "relational": {"agent": "relational"}
    }


def test_a_run_from_a_node_is_called_finished_only_with_its_own_outputs(tiny_run, tmp_path):
    local, node = (shutil.copytree(tiny_run, tmp_path / name) for name in ("local", "node"))
    carla_tf.train(node, steps=192, gin_params=TINY)
    snapshots.store(snapshots.of_running_run(node, 3), local, {})
    assert RunFolder(local).has_result and RunFolder(local).record["steps"] == 128
    snapshots.store(snapshots.of_idle_run(node), local, {})
    assert RunFolder(local).record == RunFolder(node).record
    assert_same_run(local, node)


@pytest.mark.slow
def test_an_exception_on_a_node_is_reported_as_itself_and_not_retried(cluster, tmp_path):
    code = f"""
from carla_tf import runtime, user_code
from carla_tf.cli.main import execute
user_code.sources = lambda code: {{"a": b"", "a/b": b""}}  # The node can't write these.
execute(["sweep", "--root_dir={tmp_path}/sweep", "--seeds=0", "--ray_address={cluster[0].address}"])
"""
    assert "failed: on its node, FileExistsError" in python(code)
    assert (tmp_path / "sweep/relational/seed0.log").read_text().count("on its node") == 1


@pytest.mark.slow
def test_a_sweep_runs_through_rays_client(cluster, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [
        sys.executable,
        "-m",
        "ray.util.client.server",
        "--host=127.0.0.1",
        f"--port={port}",
        "--mode=legacy",
    ]
    server = subprocess.Popen([*serve, f"--address={cluster[0].address}"])
    try:
        flags = ["--seeds=0", "--steps=1", f"--ray_address=ray://127.0.0.1:{port}", *params(QUICK)]
        status, out, err = finish(launch("sweep", f"--root_dir={tmp_path / 'sweep'}", *flags))
    finally:
        server.kill()
        server.wait()
    assert status == 0 and "finished" in out, err


@pytest.mark.slow
def test_a_sweep_from_python_hands_over_every_row(tmp_path):
    rows, noises = [], {"NOISE": np.array([0, 2])}
    settings = {"agents": ["nc"], "seeds": range(1), "steps": 128, "contexts": RED_BLUE}
    settings |= {"vary": noises, "gin_params": TINY, "callback": rows.append, "progress": False}
    for status in ("finished", "skipped"):
        outcomes = carla_tf.sweep(tmp_path / "runs", **settings)
        assert [(x.name, x.status) for x in outcomes] == [
            (f"nc_NOISE={noise}/seed0", status) for noise in (0, 2)
        ]
    assert sorted((x["run"], x["steps"]) for x in rows) == [
        (x.name, steps) for x in outcomes for steps in (64, 128)
    ]
    page = carla_tf.report(tmp_path / "runs", tmp_path / "report")
    assert "GridTask.noise on custom" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": "nc"}, "agents must be a list"),
        ({"seeds": 3}, "seeds must be a list"),
        ({"seeds": []}, "number of runs"),
        ({"vary": "NOISE=[1]"}, "vary must map"),
        ({"vary": {"NOISE": 8}}, "must be a list of values"),
        ({"vary": {"GridTask.contexts": "shapes:8"}}, "must be a list of values"),
        ({"gin_params": "NOISE=1"}, "gin_params must be a list"),
        ({"callback": "print"}, "callback must be a function"),
    ],
)
def test_a_sweeps_arguments_are_checked_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(carla_tf.UserError, match=message):
        carla_tf.sweep(tmp_path / "runs", **arguments)
    assert not (tmp_path / "runs").exists()
