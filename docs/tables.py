"""Fills the docs' tables of results from the archives in results/. Run it after changing those.

A table that follows `<!-- NAME -->` gets its last columns, headings too, from `TABLES[NAME]`. The
columns before those, which say what each row is, stay as written.
"""

import functools
import re
import statistics
from collections.abc import Callable

from kept import DOCS, report

from carla_tf.envs.grid.scores import OUTCOMES
from carla_tf.reports import archive, trends
from carla_tf.reports.statistics import Estimate
from carla_tf.reports.tables import Row, Tables

PAGES = (DOCS / "results.md", DOCS.parent / "README.md")
TABLE = re.compile(r"^(?:<!-- (.+) -->\n)?((?:\|.*\|\n)+)", re.MULTILINE)
Cells = dict[str, str]  # By heading.

_PAIRS = dict(zip(("Goodies left", "Obstacles left", "Goal reached"), OUTCOMES, strict=True))
_PUBLISHED_VAES = {
    "GECO": ("5.89", "21.2", ".500", ".697", ".90"),
    "annealed": ("9.83", "21.0", ".258", ".636", ".87"),
    "beta 1": ("8.12", "17.1", ".439", ".680", ".84"),
    "beta 2.5": ("23.7", "8.8", ".112", ".409", ".83"),
    "beta 10": ("56.0", "1.7", ".023", ".189", ".54"),
}


def plain(cell: str) -> str:
    return re.sub("[`*]", "", cell).strip()


def find(sweep: str, agent: str, suite: str) -> Row | None:
    rows = (row for tables in report(sweep) for row in tables.scores.get(suite, ()))
    return next((row for row in rows if row.label == plain(agent)), None)


def row(sweep: str, agent: str, suite: str) -> Row:
    found = find(sweep, agent, suite)
    assert found, (sweep, agent, suite)
    return found


def number(value: float | None, form: str = ".3f") -> str:
    assert value is not None
    return re.sub(r"(?<![\d])0\.", ".", format(value, form))


def interval(estimate: Estimate | None, form: str = ".3f") -> str:
    assert estimate
    middle = number(estimate.mean, form)
    if estimate.low is None:
        return middle
    return f"{middle} ({number(estimate.low, form)} to {number(estimate.high, form)})"


def mean(found: Row | None, measure: str) -> str:
    estimate = found.estimates[measure] if found else None
    return number(estimate.mean) if estimate else ""


def triple(found: Row, prefix: str = "pair_") -> str:
    return " / ".join(mean(found, prefix + name) for name in OUTCOMES)


def pair_scores(found: Row) -> Cells:
    names = {**_PAIRS, "GOD": "god"}
    return {heading: interval(found.estimates[f"pair_{name}"]) for heading, name in names.items()}


def published(found: Row) -> str:
    return f"*{' / '.join(map(number, found.published))}*" if found.published else ""


def headline(cells: list[str]) -> Cells:
    found = row("cam_table1", cells[0], "causal_unseen")
    ours = zip(_PAIRS.items(), "↓↑↑", strict=True)
    scores = {f"{h} {arrow}": mean(found, f"pair_{name}") for (h, name), arrow in ours}
    return {**scores, "Published": published(found)}


def table_1(suite: str, cells: list[str]) -> Cells:
    found = row("cam_table1", cells[0], suite)
    gaps = " / ".join(number(gap, "+.3f") for gap in found.from_published)
    return {**pair_scores(found), "Published": published(found), "Ours minus theirs": gaps}


def verdict(sweeps: tuple[str, ...], suite: str, cells: list[str]) -> Cells:
    """The evidence reads "A minus B", after "seen:" or "unseen:" if the claim names no suite."""
    if not (match := re.fullmatch(r"(?:(\w+): )?(.+) minus (.+)", plain(cells[2]))):
        return {"GOD": ""}
    suite = suite or (f"causal_{match[1]}" if match[1] else re.findall(r"causal_\w+", cells[0])[0])
    [found] = (
        difference.estimate
        for difference in report(*sweeps)[0].differences[suite]
        if (difference.agent, difference.other, difference.measure)
        == (match[2], match[3], "pair_god")
    )
    return {"GOD": interval(found)}


def carla(sweep: str, cells: list[str]) -> Cells:
    found = row(sweep, cells[0], "carla90")
    return {**pair_scores(found), "GOD-PCP at 0.9": mean(found, "god_pcp_0.9")}


def vaes(cells: list[str]) -> Cells:
    ours = {k: x and x.mean for k, x in report("carla_vaes")[0].vaes[cells[0]].items()}
    error, kl, linear, mlp, score = _PUBLISHED_VAES[cells[0]]
    return {
        "Error": f"{number(ours['error'], '#.3g')} *{error}*",
        "KL": f"{number(ours['kl'], '.1f')} *{kl}*",
        "Linear probe": f"{number(ours['linear_probe'])} *{linear}*",
        "MLP probe": f"{number(ours['mlp_probe'])} *{mlp}*",
        "MLP, identifiable frames": number(ours["mlp_probe_identifiable"]),
        "Beta-VAE score": f"{number(ours['beta_vae_score'], '.2f')} *{score}*",
    }


def relational(cells: list[str]) -> Cells:
    return pair_scores(row("relational", "relational", plain(cells[0])))


def relational_tasks(cells: list[str]) -> Cells:
    found = row("relational_tasks", cells[0], plain(cells[1]))
    return {"Scores": triple(found), "GOD-PCP at 0.9": mean(found, "god_pcp_0.9")}


def ablations(cells: list[str]) -> Cells:
    greedy, noisy = (
        find("ablations", cells[0], f"random_colours (episodes=5, {how})")
        for how in ("greedy", "noise=8")
    )
    return {
        "Scores": triple(row("ablations", cells[0], "random_colours")),
        "Goal reached, greedy": mean(greedy, "goal_reached"),
        "Obstacles left, `NOISE=8`": mean(noisy, "obstacles_left"),
    }


def interventions(cells: list[str]) -> Cells:
    found = {
        name: row("interventions", cells[0], name)
        for name in ("random_colours", "causal_seen", "causal_unseen")
    }
    means = {f"`{name}`": triple(one, "") for name, one in found.items()}
    return {**means, "`causal_unseen`, pair scores": triple(found["causal_unseen"])}


def cam_default(cells: list[str]) -> Cells:
    found = row("cam_default", "cam", plain(cells[0]))
    return {"Means": triple(found, ""), "Pair scores": triple(found)}


def memory(cells: list[str]) -> Cells:
    found = row("vanishing_cue", cells[0], "causal_train")
    return {"Means": triple(found, ""), "Pair GOD": mean(found, "pair_god")}


def minigrid(cells: list[str]) -> Cells:
    found = row("minigrid", cells[1], plain(cells[0]))
    return {"Steps": f"{found.steps:,}", "Mean return": mean(found, "return")}


def by_seed(tables: Tables, suite: str, found: Row) -> Cells:
    def lowest(measure: str) -> str:
        return number(min(tables.values(suite, measure)[found.label]))

    has_greedy = "greedy_goal_reached" in found.estimates
    return {
        "Pair GOD": interval(found.estimates["pair_god"]),
        "Lowest seed": lowest("pair_god"),
        "Goal reached, greedy": mean(found, "greedy_goal_reached") if has_greedy else "",
        "Its lowest seed": lowest("greedy_goal_reached") if has_greedy else "",
    }


def role_filler(cells: list[str]) -> Cells:
    [tables] = (x for x in report("role_filler") if x.section.title == plain(cells[0]))
    return by_seed(tables, plain(cells[1]), *tables.scores[plain(cells[1])])


def curve(cells: list[str]) -> Cells:
    suite = f"{plain(cells[0])}_test"
    [trend] = (x for x in trends.over_contexts(report("curve")) if x.suite == suite)
    points = {x.tick: x.estimates["test"] for x in trend.points if x.line.label == plain(cells[1])}
    enough = (tick for tick, score in points.items() if score and score.mean >= 0.9)
    ticks = (x.tick for x in sorted(trend.points, key=lambda x: x.member.value))
    scores = {tick: interval(points[tick]) if tick in points else "" for tick in ticks}
    return {**scores, "Contexts for 0.9": next(enough, "not reached")}


def families(cells: list[str]) -> Cells:
    family = plain(cells[0])
    return {
        heading: interval(row("families", cells[1], suite).estimates["pair_god"])
        for heading, suite in (("Training", f"{family}:32"), ("Test", f"{family}_test"))
    }


def role_ablations(cells: list[str]) -> Cells:
    [tables], suite = report("role_ablations"), "shapes_validation"
    return by_seed(tables, suite, row("role_ablations", cells[0], suite))


def returns(sweep: str, form: str, cells: list[str]) -> Cells:
    found = row(sweep, cells[0], plain(cells[1]))
    return {
        "Steps": f"{found.steps:,}",
        "Return": interval(found.estimates["return"], form),
        "Greedy return": interval(found.estimates["greedy_return"], form),
    }


def warm_start(cells: list[str]) -> Cells:
    results = [x for x in archive.read(DOCS / "results/warm_start") if x.agent == cells[0]]
    steps = (
        next((f"{x['steps']:,}" for x in run.learning if (x["return"] or 0) >= 3.5), "never")
        for run in results
    )
    return {
        "Steps until the training return is 3.5, by seed": " / ".join(steps),
        "Final return": interval(row("warm_start", cells[0], "causal_train").estimates["return"]),
    }


def reinforce(cells: list[str]) -> Cells:
    found = row("reinforce", cells[0], "carla90")
    [run] = (x for x in archive.read(DOCS / "results/reinforce") if x.agent == found.label)
    shared = statistics.fmean(x["return"] for x in run.learning[750:800])
    return {
        "Iterations": f"{len(run.learning):,}",
        **pair_scores(found),
        "Training return, iterations 751 to 800": number(shared, ".2f"),
    }


def sb3(cells: list[str]) -> Cells:
    return pair_scores(row("sb3", "SB3 PPO", plain(cells[0])))


def darla(sweep: str, cells: list[str]) -> Cells:
    return pair_scores(row(sweep, cells[0], "causal_train"))


TABLES: dict[str, Callable[[list[str]], Cells]] = {
    "headline": headline,
    "headline role_filler": lambda cells: dict(list(role_filler(cells).items())[:2]),
    **{
        f"cam_table1 {suite}": functools.partial(table_1, suite)
        for suite in ("causal_train", "causal_seen", "causal_unseen")
    },
    "cam_table1 verdicts": functools.partial(verdict, ("cam_table1",), ""),
    **{sweep: functools.partial(darla, sweep) for sweep in ("darla", "darla_longer")},
    "carla_agents": functools.partial(carla, "carla_agents"),
    "carla_encoders": functools.partial(carla, "carla_encoders"),
    "carla verdicts": functools.partial(verdict, ("carla_agents", "carla_encoders"), "carla90"),
    "film": functools.partial(carla, "film"),
    "film verdicts": functools.partial(verdict, ("film",), "carla90"),
    "reinforce": reinforce,
    "carla_vaes": vaes,
    "curve": curve,
    "families": families,
    "role_filler": role_filler,
    "role_ablations": role_ablations,
    "sb3": sb3,
    "relational": relational,
    "relational_tasks": relational_tasks,
    "ablations": ablations,
    "interventions": interventions,
    "cam_default": cam_default,
    "vanishing_cue": memory,
    "minigrid": minigrid,
    **{x: functools.partial(returns, x, ".0f") for x in ("classic_control", "carl", "atari")},
    "controls": functools.partial(returns, "controls", ".2f"),
    "warm_start": warm_start,
}


def _fill(table: re.Match[str]) -> str:
    if not table[1]:
        return table[0]
    header, _, *body = (
        [c.strip() for c in line[1:-1].split("|")] for line in table[2].splitlines()
    )
    filled = [TABLES[table[1]](cells) for cells in body]
    written = len(header) - len(filled[0])
    rows = [[*header[:written], *filled[0]]]
    rows += [[*cells[:written], *ours.values()] for cells, ours in zip(body, filled, strict=True)]
    lines = ["|" + "".join(f" {cell} |" if cell else " |" for cell in cells) for cells in rows]
    return "\n".join([f"<!-- {table[1]} -->", lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def filled(text: str) -> str:
    return TABLE.sub(_fill, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
