import csv
import dataclasses
import json
import shutil

import pytest
from helpers import REPOSITORY, TINY

import carla_tf
from carla_tf.reports import figures, runs, tables, trends


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("curve")
    for count in (2, "all"):
        settings = {"contexts": f"shapes:{count}", "gin_params": [*TINY, "GridTask.max_steps=9"]}
        carla_tf.train(root / str(count), agent="nc", steps=1, progress=False, **settings)
    return root


def copy_with_scores(source, folder, seed, training, test):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("checkpoints", "saved_model"))
    record, scores = (json.loads((folder / x).read_text()) for x in ("run.json", "evaluation.json"))
    for suite, god in zip(scores["suites"].values(), (training, test), strict=True):
        suite["per_context"] = [{**entry, "god": god} for entry in suite["per_context"]]
    (folder / "run.json").write_text(json.dumps({**record, "seed": seed}))
    (folder / "evaluation.json").write_text(json.dumps(scores))


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("archived", [False, True])
def test_runs_that_share_a_test_suite_make_one_curve(trained, tmp_path, cli, archived):
    for seed, test in enumerate([0.1, 0.2, 0.3]):
        copy_with_scores(trained / "2", tmp_path / f"runs/few{seed}", seed, 0.9, test)
        copy_with_scores(trained / "all", tmp_path / f"runs/all{seed}", seed, 0.9, test + 0.6)
    if archived:
        assert cli("archive", tmp_path / "runs", f"--output={tmp_path / 'kept'}")[0] == 0
    output = tmp_path / "report"
    assert cli("report", tmp_path / ("kept" if archived else "runs"), f"--output={output}")[0] == 0

    few, fresh = table(output / "generalisation.csv")
    assert [(x["agent"], x["contexts"], x["seeds"]) for x in (few, fresh)] == [
        ("nc", "2", "3"),
        ("nc", "all", "3"),
    ]
    half_width = 4.303 * 0.1 / 3**0.5  # Student's t with 2 degrees of freedom.
    found = [float(few[key]) for key in ("training", "test", "test_high", "gap", "gap_low")]
    assert found == pytest.approx([0.9, 0.2, 0.2 + half_width, 0.7, 0.7 - half_width], abs=1e-3)
    (difference,) = table(output / "differences.csv")
    assert (difference["agent"], difference["other"]) == ("nc on shapes:all", "nc on shapes:2")
    assert float(difference["difference"]) == pytest.approx(0.6)
    assert "Generalisation to shapes_test" in (output / "index.html").read_text(encoding="utf-8")
    assert (output / "generalisation1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("setting", "before", "values"),
    [
        ("PPO.learning_rate", "0.002", ["0.0001", "0.002", "0.03"]),
        ("PPO.anneal", "True", ["False", "True"]),
        ("NOISE", "0.0", ["0.0", "8", "16"]),
        ("OFFSET", "0", ["0", "2"]),
    ],
)
def test_scores_are_plotted_against_any_swept_value(setting, before, values, trained, tmp_path):
    for index, value in enumerate(values):
        for seed in (0, 1):
            folder = tmp_path / f"runs/{len(values) - index}/{seed}"
            copy_with_scores(trained / "2", folder, seed, 0.9, 0.2 * index + 0.1 * seed)
            text = (folder / "config.gin").read_text()
            assert f"{setting} = {before}\n" in text
            text = text.replace(f"{setting} = {before}\n", f"{setting} = {value}\n")
            (folder / "config.gin").write_text(text)
    page = carla_tf.report(tmp_path / "runs", tmp_path / "report")
    rows = table(page.with_name("swept.csv"))
    assert [(x["agent"], x["value"], x["seeds"]) for x in rows] == [("nc", x, "2") for x in values]
    assert rows[0]["setting"].lower().endswith(setting.lower())
    assert [float(x["test"]) for x in rows] == pytest.approx([0.05, 0.25, 0.45][: len(values)])
    assert 'href="swept1.pdf"' in page.read_text(encoding="utf-8")


def test_an_agent_keeps_its_colour_in_a_plot_that_lacks_another():
    sections, _ = runs.collect([REPOSITORY / "docs/results/curve"])
    whole = next(trends.over_contexts(list(map(tables.Tables, sections))))
    last = whole.points[-1].line
    alone = dataclasses.replace(whole, points=[x for x in whole.points if x.line is last])

    def colours(found):
        [axes] = figures.trend(found, "test", [whole, alone]).axes
        return [bars.lines[0].get_color() for bars in axes.containers]

    first, *_, final = colours(whole)
    assert colours(alone) == [final] != [first]
