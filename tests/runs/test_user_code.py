"""A result is never given again after the user's code behind it has changed."""

import importlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import gin
import pytest
from helpers import TINY, TINY_VAE, contents, finish, launch, params, python

import carla_tf
from carla_tf import UserError, user_code
from carla_tf.reports import runs

QUICK = [*TINY, "Experiment.test_suites=[]"]
NETWORK = """import gin, tf_keras as keras
from {name}_parts.sizes import UNITS
@gin.configurable
def Net():
    return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(UNITS, "relu")])
"""
WORLD = """import gymnasium, numpy as np
LATE = 255
class World(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (20, 20, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.full((20, 20, 3), FIRST, np.uint8), {}
    def step(self, action):
        self.t += 1
        return np.full((20, 20, 3), LATE * (self.t > 30), np.uint8), 0, self.t > 40, False, {}
gymnasium.register("Own-v0", World)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The user's working directory. Modules that are imported from it are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    forget(tmp_path)


def forget(folder):
    """As a new process would have."""
    for name, module in list(sys.modules.items()):
        if str(folder) in str(getattr(module, "__spec__", None)):
            del sys.modules[name]


def write_network(folder, name, units=4):
    (folder / f"{name}_parts").mkdir(exist_ok=True)
    (folder / f"{name}_parts/sizes.py").write_text(f"UNITS = {units}\n")
    (folder / f"{name}.py").write_text(NETWORK.format(name=name))
    (folder / f"{name}.gin").write_text(f"import {name}\nExperiment.encoder = @Net\n")


def replace(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_an_edit_is_refused_by_file_until_it_is_accepted(folder):
    write_network(folder, "net")

    def train(*flags):
        return finish(launch("train", "--agent=net.gin", *params(QUICK), *flags))

    assert train("--root_dir=a", "--steps=1")[0] == 0
    replace(folder / "net.py", "@gin", "# A comment.\n\n@gin")
    assert train("--root_dir=b", "--steps=1", "--seed=1")[0] == 0
    replace(folder / "net.py", "relu", "tanh")
    before = contents(folder / "a")
    for steps in (1, 128):
        status, _, err = train("--root_dir=a", f"--steps={steps}")
        assert (
            status == 2
            and f"{folder / 'net.py'} changed" in err
            and contents(folder / "a") == before
        )
    assert train("--root_dir=c", "--steps=1", "--seed=2")[0] == 0

    def rows():
        [section], _ = runs.collect([folder / name for name in "abc"])
        assert len({group.label for group in section.groups}) == len(section.groups)
        return [len(group.runs) for group in section.groups]

    assert rows() == [2, 1]
    assert train("--root_dir=a", "--steps=1", "--accept_code_changes")[0] == 0
    assert rows() == [3]
    replace(folder / "net_parts/sizes.py", "4", "5")
    assert "sizes.py changed" in train("--root_dir=a", "--steps=128")[2]
    status, _, err = train("--root_dir=a", "--steps=128", "--accept_code_changes")
    assert status == 2 and "doesn't fit" in err and "Traceback" not in err


def test_two_networks_of_one_name_are_two_rows_and_a_stale_import_is_refused(folder):
    for name, units in (("first", 3), ("second", 7)):
        write_network(folder, name, units)
        carla_tf.train(f"runs/{name}", agent=f"{name}.gin", steps=1, gin_params=QUICK)
        policy = carla_tf.load_policy(f"runs/{name}")
        assert [6912, units] in [list(x.shape) for x in policy.signature.variables]
    [section], left_out = runs.collect([folder / "runs"])
    assert [group.label for group in section.groups] == [
        "Sequential (import=['first'])",
        "Sequential (import=['second'])",
    ]
    assert not left_out
    replace(folder / "first.py", "relu", "tanh")
    with pytest.raises(UserError, match="first.py isn't the code that this process imported"):
        carla_tf.train("runs/third", agent="first.gin", steps=1, gin_params=QUICK)


def test_gins_dynamic_registration_works_and_its_run_resumes(folder):
    (folder / "plain.py").write_text(
        "import tf_keras\ndef pool(size):\n    return tf_keras.layers.AveragePooling2D(size)\n"
    )
    (folder / "a.gin").write_text(
        "from __gin__ import dynamic_registration\n"
        "import plain as p\nExperiment.encoder = @p.pool\np.pool.size = 8\n"
    )
    carla_tf.train("run", agent="a.gin", steps=1, gin_params=QUICK)
    python("import carla_tf; carla_tf.train('run', gin_files=['run/config.gin'], steps=128)")
    assert json.loads((folder / "run/run.json").read_text())["steps"] == 128


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    "first", ["0", "np.random.default_rng().integers(256)"], ids=["seeded", "unseeded"]
)
def test_a_vae_is_trained_again_exactly_when_its_environment_changes(folder, first):
    (folder / "world.py").write_text(WORLD.replace("FIRST", first))
    settings = {"env": "world:Own-v0", "gin_params": TINY_VAE}
    original = carla_tf.train_vae(**settings)
    assert carla_tf.train_vae(**settings) == original
    replace(folder / "world.py", "LATE = 255", "LATE = 7")
    forget(folder)
    assert carla_tf.train_vae(**settings) != original
    forget(folder)
    assert carla_tf.probe(original, frames=500)["error"] > 0  # It finds the module again.


def test_only_what_a_scripts_class_is_made_of_counts(tmp_path):
    def digest(units=4, activation="relu", steps=1):
        (tmp_path / "script.py").write_text(f"""
from carla_tf import user_code
UNITS, STEPS = {units}, {steps}
def helper(): return "{activation}"
class Net:
    def call(self): return [helper() for _ in range(UNITS)]
print(user_code.digest(user_code.record([Net])), STEPS)
""")
        return python(
            "import runpy; runpy.run_path('script.py', run_name='__main__')", cwd=tmp_path
        ).split()[0]

    assert digest() == digest(steps=2)
    assert len({digest(), digest(units=5), digest(activation="tanh")}) == 3


def test_relative_and_late_imports_count_and_travel_with_their_package(folder):
    (folder / "pack").mkdir()
    sources = {
        "pack/__init__.py": b"",
        "pack/top.py": b"import json, numpy\nfrom . import side\ndef f():\n    import late\n",
        "pack/side.py": b"X = 1\n",
        "late.py": b"Y = 2\n",
    }
    for name, text in {**sources, "pack/unused.py": b""}.items():
        (folder / name).write_bytes(text)
    with user_code.importable():
        importlib.import_module("pack.top")
        code = user_code.record(["pack.top"])
    assert user_code.sources(code) == sources and user_code.files_unchanged(code)
    (folder / "late.py").write_text("Y = 3\n")
    assert not user_code.files_unchanged(code)


def test_calls_from_threads_keep_their_own_settings():
    def mean_return(reward):
        return carla_tf.evaluate(
            "optimal", episodes=1, gin_params=[f"GridTask.goal_reward={reward}"]
        )["return"]

    rewards, before, path = [10, 20] * 4, gin.config_str(), list(sys.path)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(mean_return, rewards)) == [mean_return(10), mean_return(20)] * 4
    assert (gin.config_str(), sys.path) == (before, path)
