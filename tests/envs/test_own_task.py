"""A third kind of task, written outside the package as a user would."""

import csv
import json
import re

import pytest
from helpers import REPOSITORY, finish, launch

PAGE = (REPOSITORY / "docs/your-own.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_it_trains_scores_exports_and_reports(tmp_path):
    for name in ("doors.py", "doors.gin"):
        [text] = re.findall(rf"^# {name}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
        (tmp_path / name).write_text(text)

    def run(line):  # Each in a new process, which knows the task only from what was stored.
        status, out, err = finish(launch(*line.split(), cwd=tmp_path))
        assert status == 0, err
        return out

    table = run("train --root_dir=run --gin_file=doors.gin --steps=20000")
    assert re.search(r"dim +mean", table) and "opened" in table
    stored = json.loads((tmp_path / "run/evaluation.json").read_text())
    assert list(stored["suites"]) == ["bright", "dim"] and stored["greedy"]["bright"]["opened"] == 1

    run("export --model=run --output=model")
    assert (
        json.loads(run("evaluate --model=model --contexts=dim --json")) == stored["suites"]["dim"]
    )
    run("evaluate --model=run --gin_param=Doors.level=90 --keep")
    run("play --model=model --gif=doors.gif")
    run("archive run --output=kept")
    for source, output in (("run", "report"), ("kept", "again")):
        run(f"report {source} --output={output}")
        with (tmp_path / output / "scores.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert [row["suite"] for row in rows] == ["bright", "dim", "dim (episodes=50, level=90)"]
        assert float(rows[0]["opened"]) == stored["suites"]["bright"]["opened"]
    page = (tmp_path / "report/index.html").read_text(encoding="utf-8")
    assert "Opened" in page and "An episode played by" in page and "random player" in page

    vae = run("train_vae --gin_file=doors.gin --gin_param=Pretraining.frames=128").strip()
    assert list(json.loads(run(f"probe --vae={vae} --frames=500 --json"))) == ["error", "kl"]


def test_no_code_outside_the_tasks_asks_which_it_has():
    asks = re.compile(r"isinstance\([^()]*\b(GridTask|GymTask|TensorGrid|GymAdapter)\b")
    package = REPOSITORY / "carla_tf"
    found = [path.name for path in package.rglob("*.py") if asks.search(path.read_text())]
    assert sorted(found) == ["gym_task.py", "task.py"]
