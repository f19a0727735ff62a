import csv
import html.parser
import json
import re
import shutil

import pytest
from helpers import RED_BLUE, TINY, TINY_VAE, rows
from matplotlib.colors import to_hex

import carla_tf
from carla_tf.reports import figures, runs, spreadsheets, tables

NASTY = '=HYPERLINK("x")<script>alert(1)</script>$\\frac$'


def edit(path, change):
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def variant(source, folder, agent, seed, obstacles_left=0.5, finished=True, config=("", "")):
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("checkpoints", *["saved_model"] * bool(seed))
    )
    edit(
        folder / "run.json", lambda record: record.update(agent=agent, seed=seed, finished=finished)
    )
    edit(
        folder / "evaluation.json",
        lambda e: e["suites"]["causal_seen"]["pair"].update(obstacles_left=obstacles_left),
    )
    # So short a run may end no episode, and then it would have no learning curve.
    ended = ({**row, "episodes": 1.0, "return": 0.5} for row in rows(folder))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ended))
    text = (folder / "config.gin").read_text().replace("'relational'", repr(agent))
    (folder / "config.gin").write_text(text.replace(*config))


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_the_page_figures_and_tables(tiny_run, tmp_path, cli):
    for seed, value in enumerate([0.2, 0.4, 0.9]):
        variant(tiny_run, tmp_path / f"runs/nc{seed}", "nc", seed, value)
    variant(tiny_run, tmp_path / "runs/nc_copy", "nc", 1)
    variant(tiny_run, tmp_path / "runs/broken", "nc", 7, finished=False)
    variant(tiny_run, tmp_path / "runs/nasty", NASTY, 1)
    output = tmp_path / "report"
    status, out, err = cli("report", tmp_path / "runs", f"--output={output}")
    assert (status, out.strip()) == (0, str(output / "index.html"))
    assert "hasn't finished" in err and "repeats another" in err

    page = Page((output / "index.html").read_text(encoding="utf-8"))
    text = "".join(page.text)
    assert "script" not in page.tags and NASTY in text
    assert "optimal player's return is 2." in text
    assert "causal_seen48 test contexts" in text and "ncA variant of relational" in text
    linked = {x for x in page.sources if not x.startswith(("#", "data:image/png"))}
    written = {path.name for path in output.glob("[!.]*")}
    assert linked == written - {"index.html", "report.json"}
    pictures, papers = ({x.stem for x in output.glob(f"*.{kind}")} for kind in ("png", "pdf"))
    assert pictures == papers and len(pictures) == 2 + 3 * 4
    assert all((output / f"{x}.pdf").read_bytes().startswith(b"%PDF") for x in papers)
    escaped = r'{=HYPERLINK("x")\textless{}script\textgreater{}alert(1)'
    tex = (output / "task1_suite2_causal_seen_scores.tex").read_text(encoding="utf-8")
    assert escaped in tex and r"\$\textbackslash{}frac\$" in tex and "{0.500}" in tex
    assert "causal_unseen,green,khaki," in (output / "heat_maps.csv").read_text(encoding="utf-8")

    with (output / "scores.csv").open(encoding="utf-8") as file:
        table = {(row["agent"], row["suite"]): row for row in csv.DictReader(file)}
    row = table["nc", "causal_seen"]
    columns = (
        "seeds",
        "pair_obstacles_left",
        "pair_obstacles_left_low",
        "pair_obstacles_left_high",
        "published_obstacles_left",
    )
    assert [float(row[name]) for name in columns] == [3, 0.5, 0, 1, 0.608]
    assert float(row["from_published_obstacles_left"]) == pytest.approx(0.5 - 0.608)
    assert table["'" + NASTY, "causal_seen"]["pair_obstacles_left_low"] == ""


def test_only_differences_beyond_seed_noise_are_announced(tiny_run, tmp_path, cli):
    gods = {"low": [0.1, 0.2, 0.3], NASTY: [0.7, 0.8, 0.9], "near": [0.3, 0.4, 0.5], "alone": [1.0]}
    for index, (agent, values) in enumerate(gods.items()):
        for seed, god in enumerate(values, 1):
            folder = tmp_path / f"runs/{index}/{seed}"
            variant(tiny_run, folder, agent, seed)

            def set_god(evaluation, god=god):
                evaluation["suites"] = {"causal_train": evaluation["suites"]["causal_train"]}
                for entry in evaluation["suites"]["causal_train"]["per_context"]:
                    entry["god"] = god if entry["context"] % 2 else 1.0

            edit(folder / "evaluation.json", set_god)
    assert cli("report", tmp_path / "runs", f"--output={tmp_path / 'report'}")[0] == 0
    page = Page((tmp_path / "report/index.html").read_text(encoding="utf-8"))
    text = "".join(page.text)
    # The margin is t(4) * sqrt(0.01 / 3 + 0.01 / 3) = 0.227.
    assert "2 of 3 differences in pair GOD" in text and "script" not in page.tags
    assert f"{NASTY} is ahead of near by 0.400 (0.173 to 0.627); low by 0.600" in text
    assert "alone is best on causal_train, with a pair GOD of 1.000: 0.200 ahead of =HYP" in text
    assert "With one seed, alone can't be tested" in text
    assert text.index("3. near") < text.index("4. low")
    with (tmp_path / "report/differences.csv").open(encoding="utf-8") as file:
        table = {(r["agent"], r["other"], r["measure"]): r for r in csv.DictReader(file)}
    assert float(table["near", "low", "pair_god"]["low"]) == pytest.approx(-0.0267, abs=1e-4)
    # Of nine pairings of seeds, near wins eight and ties one.
    chance = table["near", "low", "pair_god"]["probability_of_improvement"]
    assert float(chance) == pytest.approx(8.5 / 9)
    alone = table["alone", "low", "pair_god"]
    assert (alone["difference"], alone["low"]) == ("0.8", "")


def test_scores_kept_later_are_averaged_by_how_they_were_measured(tiny_run, tmp_path, cli):
    first, second = tmp_path / "runs/a", shutil.copytree(tiny_run, tmp_path / "runs/b")
    variant(tiny_run, first, "relational", 0)
    edit(second / "run.json", lambda record: record.update(seed=1))
    options = {"episodes": 1, "keep": True}
    noisy = carla_tf.evaluate(first, greedy=True, gin_params=["NOISE=8"], **options)
    flags = ["--episodes=1", "--keep", "--greedy", "--gin_param=NOISE=8.0"]
    assert cli("evaluate", f"--model={second}", *flags)[0] == 0
    for goal in ("plum", "plum", "gold"):  # Two suites with one name, and a repeat.
        carla_tf.evaluate(second, contexts=[{**c, "goal": goal} for c in RED_BLUE], **options)

    [section], left_out = runs.collect([tmp_path / "runs"])
    greedy, custom, namesake = section.suites[3:]
    assert (greedy, custom) == ("causal_train (episodes=1, greedy, noise=8)", "custom (episodes=1)")
    assert namesake.startswith(f"{custom} ") and not left_out
    [row] = tables.Tables(section).scores[greedy]
    assert (row.seeds, row.estimates["return"].mean, row.published) == (2, noisy["return"], None)

    carla_tf.train(second, gin_files=[second / "config.gin"], steps=192, progress=False)
    status, _, err = cli("report", second, f"--output={tmp_path / 'report'}")
    assert (status, err.count("before its run was trained further")) == (0, 3)
    assert "episodes=1" not in (tmp_path / "report/scores.csv").read_text()


def test_runs_with_other_settings_are_never_averaged_together(tiny_run, tmp_path):
    variant(tiny_run, tmp_path / "a", "nc", 1)
    variant(tiny_run, tmp_path / "b", "nc", 2, config=("PPO.passes = 2", "PPO.passes = 3"))
    [section], _ = runs.collect([tmp_path])
    assert [group.label for group in section.groups] == ["nc (passes=2)", "nc (passes=3)"]


@pytest.mark.slow
def test_a_run_probes_its_whole_vae_even_when_resumed_and_the_report_shows_it(tmp_path, cli):
    run = tmp_path / "run"
    bindings = [*TINY, *TINY_VAE, "Experiment.test_suites=[]", "Experiment.probe_frames=500"]
    for steps in (64, 128):
        probed = carla_tf.train(run, agent="darla", steps=steps, gin_params=bindings)["vae"]
    alone = carla_tf.probe(carla_tf.train_vae(gin_params=TINY_VAE), frames=500)
    assert probed == pytest.approx(alone)

    assert cli("report", run, f"--output={tmp_path / 'report'}")[0] == 0
    [row] = csv.DictReader((tmp_path / "report/vaes.csv").read_text().splitlines())
    assert float(row["error"]) == pytest.approx(alone["error"])
    assert f"{alone['error']:.3f}" in Page((tmp_path / "report/index.html").read_text("utf-8")).text


def test_learning_curves_weigh_each_iteration_by_its_episodes():
    metrics = [
        {"steps": i + 1, "episodes": 3 if i % 2 else 1, "return": float(i % 2)} for i in range(200)
    ]
    steps, returns = figures.smoothed_returns(metrics)
    assert (steps[:2].tolist(), set(returns)) == ([2, 4], {0.75})


def test_the_report_never_overwrites_other_files(tiny_run, tmp_path, cli):
    (tmp_path / "index.html").write_text("mine")
    assert cli("report", tiny_run, f"--output={tmp_path}")[0] == 2
    assert (tmp_path / "index.html").read_text() == "mine"
    assert "no runs in" in cli("report", tmp_path)[2]


def test_a_linked_run_is_found_and_a_damaged_one_is_left_out_and_named(tiny_run, tmp_path):
    (tmp_path / "linked").symlink_to(tiny_run)
    (tmp_path / "loop").symlink_to(tmp_path)
    for seed, name in enumerate(("metrics.jsonl", "evaluation.json", "config.gin", "run.json"), 1):
        variant(tiny_run, tmp_path / str(seed), "nc", seed)
        path = tmp_path / str(seed) / name
        path.write_bytes(path.read_bytes()[:40])
    [section], left_out = runs.collect([tmp_path])
    assert [run.result.place for run in section.runs] == [str(tmp_path / "linked")]
    assert [note.split()[0] for note in left_out] == [
        str(tmp_path / name)
        for name in ("1/metrics.jsonl", "2/evaluation.json", "3/config.gin", "4/run.json")
    ]


def test_an_archive_gives_the_report_that_its_runs_do(tiny_run, tmp_path, cli):
    for seed, agent in enumerate(("nc", "nc", NASTY), 1):
        variant(tiny_run, tmp_path / f"runs/{seed}", agent, seed, seed / 7)
    variant(tiny_run, tmp_path / "runs/0", "nc", 0)
    carla_tf.evaluate(tmp_path / "runs/0", episodes=3, contexts=RED_BLUE[:1], keep=True)
    edit(tmp_path / "runs/3/evaluation.json", lambda e: e.update(vae={"error": 1.5, "mig": None}))
    for _ in range(2):
        assert cli("archive", tmp_path / "runs", f"--output={tmp_path / 'kept'}")[0] == 0
    assert f"'{NASTY[:5]}" in (tmp_path / "kept/scores.csv").read_text()
    original, archived = (
        spreadsheets.csv_files(
            [tables.Tables(section) for section in runs.collect([tmp_path / name])[0]]
        )
        for name in ("runs", "kept")
    )

    def cells(text):
        return [
            float(x) if re.fullmatch(r"-?[\d.]+(e-\d+)?", x) else x
            for row in csv.reader(text.splitlines())
            for x in row
        ]

    assert len(original) == 7
    for name, text in original.items():
        assert cells(archived[name]) == pytest.approx(cells(text), abs=2e-5), name
    (tmp_path / "kept/contexts.csv").write_text("scores,row\n")
    assert "is damaged" in cli("report", tmp_path / "kept")[2]


def test_no_two_lines_share_a_colour():
    assert len({to_hex(figures.pen(index)["color"]) for index in range(60)}) == 60
