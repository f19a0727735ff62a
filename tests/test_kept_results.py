"""The docs' figures come from the archives that are kept beside them."""

import io

import curves
import numpy as np
import pytest
import tables
from helpers import REPOSITORY
from matplotlib.image import imread

from carla_tf.reports import archive
from carla_tf.sweeps import plan

RESULTS = REPOSITORY / "docs/results"
SWEEPS = sorted(path.name for path in RESULTS.iterdir())


@pytest.mark.parametrize("sweep", sorted(set(SWEEPS) & set(plan.shipped_plans())))
def test_every_run_of_a_kept_sweep_is_there(sweep):
    jobs = plan.jobs_of(plan.read_plan(sweep), [], {})
    planned = [
        (binding, job.settings.seed)
        for job in jobs
        for binding in job.settings.gin_params
        if binding.startswith("Experiment.name=")
    ]
    kept = [(f"Experiment.name={x.agent!r}", x.seed) for x in archive.read(RESULTS / sweep)]
    assert sorted(kept) == sorted(planned)


def test_the_archives_are_small():
    assert sum(path.stat().st_size for path in RESULTS.glob("*/*")) < 8_000_000


def test_every_table_of_results_is_generated_and_current():
    results, readme = (page.read_text(encoding="utf-8") for page in tables.PAGES)
    for text in (results, readme):
        assert tables.filled(text) == text, "Run docs/tables.py."
    names = [name for name, _ in tables.TABLE.findall(results)]
    headlines = [name for name, _ in tables.TABLE.findall(readme) if name]
    assert sorted([*names, *headlines]) == sorted(tables.TABLES)
    assert all(any(name.split()[0] == sweep for name in names) for sweep in SWEEPS)


def test_the_curves_are_drawn_from_their_archive():
    pictures = dict(curves.pictures())
    assert set(pictures) == {
        *REPOSITORY.glob("docs/curve_*.png"),
        REPOSITORY / "docs/reinforce.png",
    }
    for path, content in pictures.items():
        difference = np.abs(imread(io.BytesIO(content)) - imread(path))
        assert difference.max() < 0.2, "Run docs/curves.py."


@pytest.mark.parametrize(
    "swap", [(".409 | .470", ".470 | .409"), ("Goodies left", "Obstacles left")]
)
def test_swapped_columns_are_noticed(swap):
    readme = tables.PAGES[1].read_text(encoding="utf-8")
    assert swap[0] in readme and tables.filled(readme.replace(*swap)) != readme.replace(*swap)
