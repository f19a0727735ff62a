"""Runs the docs' examples in order, with the long work cut short."""

import importlib.util
import re
import shlex

import pytest
from helpers import REPOSITORY

from carla_tf.benchmark import runner
from carla_tf.sweeps import plan

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    str(page.relative_to(REPOSITORY)): page.read_text(encoding="utf-8")
    for pattern in ("README.md", "docs/*.md", "saved_models/*/README.md")
    for page in sorted(REPOSITORY.glob(pattern))
}
BRIEF_RUN = ["--steps=1", "--gin_param=Experiment.evaluation_episodes=1"]
BRIEFLY = {
    "train": BRIEF_RUN,
    "sweep": [*BRIEF_RUN, "--gin_param=Experiment.test_suites=[]"],
    "evaluate": ["--episodes=1"],
}


@pytest.fixture
def one_run_a_sweep_and_no_timings(monkeypatch):
    jobs_of = plan.jobs_of
    monkeypatch.setattr(plan, "jobs_of", lambda *arguments: jobs_of(*arguments)[:1])
    monkeypatch.setattr(runner, "_measure", lambda name, sides, repeats: [[1.0]] * len(sides))


@pytest.mark.slow
@pytest.mark.usefixtures("one_run_a_sweep_and_no_timings")
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)])
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(REPOSITORY / "docs")
    for language, text in BLOCK.findall(PAGES[page]):
        text = re.sub(r"(?<!n_)(?<!num_)(?<!max_)steps=[\d_]+", "steps=1", text)
        text = re.sub(r"episodes=\d+", "episodes=1", text)
        if named := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            if "stable_baselines3" not in text or importlib.util.find_spec("stable_baselines3"):
                exec(text, {})
        else:
            assert language == "sh", f"Nothing would run this block:\n{text}"
            for line in text.replace("\\\n", " ").splitlines():
                program, command, *flags = shlex.split(line, comments=True)
                flags += [flag for flag in BRIEFLY.get(command, []) if flag not in flags]
                status, _, err = cli(command, *flags)
                assert (program, status) == ("carla-tf", 0), f"{line}\n{err}"


def test_no_command_hides_in_an_indented_block():
    assert not [page for page, text in PAGES.items() if "\n    carla-tf " in text]


def test_links_lead_to_a_file_and_its_heading():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", BLOCK.sub("", text)):
            path = (REPOSITORY / page).parent / target if target else REPOSITORY / page
            assert path.exists(), f"{page}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
                anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                assert anchor in anchors, f"{page}: {target}#{anchor}"
