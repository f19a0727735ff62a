"""Runs the docs' examples in order, with each training run cut to one iteration."""

import importlib.util
import re
import shlex

import pytest
from helpers import REPOSITORY

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = sorted(
    page.stem for page in REPOSITORY.glob("docs/*.md") if BLOCK.search(page.read_text("utf-8"))
)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall((REPOSITORY / f"docs/{page}.md").read_text(encoding="utf-8"))
    assert blocks
    for language, text in blocks:
        text = re.sub(r"(?<!n_)(?<!num_)(?<!max_)steps=[\d_]+", "steps=1", text)
        text = re.sub(r"evaluation_episodes=\d+", "evaluation_episodes=1", text)
        if named := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            if "stable_baselines3" not in text or importlib.util.find_spec("stable_baselines3"):
                exec(text, {})
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                status, _, err = cli(*arguments)
                assert (program, status) == ("carla-tf", 0), f"{line}\n{err}"


def test_links_lead_somewhere():
    for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]:
        prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
        for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
