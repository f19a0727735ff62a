"""The docs' figures come from the result files that are kept beside them."""

import pytest
from helpers import REPOSITORY

from carla_tf.experiments.report import runs, tables

RESULTS = REPOSITORY / "docs/results"


@pytest.mark.parametrize("sweep", sorted(path.name for path in RESULTS.iterdir()))
def test_every_kept_run_can_be_reported(sweep):
    sections, left_out = runs.collect([RESULTS / sweep])
    reported = sum(len(group.runs) for section in sections for group in section.groups)
    assert (reported, left_out) == (len(list((RESULTS / sweep).glob("*/seed*"))), [])


def test_the_readmes_headline_is_the_mean_of_five_kept_seeds():
    [section], _ = runs.collect([RESULTS / "relational"])
    [row] = tables.score_rows(section, "causal_unseen")
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    [line] = [line for line in readme.splitlines() if line.startswith("| **`relational`**")]
    stated = [float(cell.strip(" *")) for cell in line.split("|")[2:5]]
    kept = [row.estimates[name].mean for name in tables.MEASURES[:3]]
    assert row.seeds == 5 and stated == pytest.approx(kept, abs=0.0006)
