"""Scores as plain-text tables."""

from collections.abc import Iterator, Mapping, Sequence

from carla_tf.envs.grid.scores import pair_god
from carla_tf.envs.protocol import ENDLESS, Scores

_NOT_MEANS = ("seed", "greedy", "cut_off", "seen_in_training", "god")


def text_table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns under a header row: the first to the left, the rest to the right."""
    cells = [
        ["-" if x is None else f"{x:.3f}" if isinstance(x, float) else str(x) for x in row]
        for row in rows
    ]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]).rstrip()
        for row in cells
    )


def caveats(scores: Scores) -> Iterator[str]:
    """What a reader of these scores must know."""
    name = scores["suite"]
    if count := scores.get("seen_in_training"):
        total = len(scores["per_context"])
        yield f"{name} isn't wholly held out: {count} of its {total} contexts were trained on."
    if count := scores.get("cut_off"):
        actions = "greedy" if scores["greedy"] else "sampled"
        yield (
            f"With {actions} actions, {count} of {name}'s episodes had not ended after "
            f"{ENDLESS:,} steps. Scoring stopped there; a time limit would avoid that."
        )
    if "no_pair_scores" in scores:
        yield f"{name} has no pair scores. {scores['no_pair_scores']}"


def _rows(scores: Scores, prefix: str) -> Iterator[tuple[str, Scores]]:
    """The mean; then the pair scores or, for want of those, each context's."""
    yield f"{prefix}mean", scores
    if scores.get("pair"):
        solved = scores["god_pcp"] and scores["god_pcp"]["0.9"]
        yield (
            f"{prefix}pair",
            {**scores["pair"], "pair GOD": pair_god(scores), "GOD-PCP at 0.9": solved},
        )
    else:
        yield from ((f"{prefix}context {x['context']}", x) for x in scores["per_context"])


def score_table(suites: Mapping[str, Scores], greedy: Mapping[str, Scores] | None = None) -> str:
    """`greedy` holds the same suites' scores with the likeliest actions."""
    labelled, notes = [], list[str]()
    for name, sampled in suites.items():
        for prefix, scores in (("", sampled), ("greedy ", (greedy or {}).get(name))):
            if scores:
                labelled += [(name, *row) for row in _rows(scores, prefix)]
                notes += caveats(scores)
    first = next(iter(suites.values()))
    hidden = (*_NOT_MEANS, "episodes") if "pair" in first else _NOT_MEANS
    columns = [
        *dict.fromkeys(
            key
            for scores in suites.values()
            for key in (scores["per_context"] or [scores])[0]
            if key not in hidden and isinstance(scores.get(key, ""), int | float | None)
        )
    ] + ["pair GOD", "GOD-PCP at 0.9"] * any(
        scores.get("pair") is not None for scores in suites.values()
    )
    rows = [
        [name if label == "mean" else "", label, *(values.get(key, "") for key in columns)]
        for name, label, values in labelled
    ]
    header = ["suite", "", *(key.replace("_", " ") for key in columns)]
    return "\n".join([text_table([header, *rows]), *dict.fromkeys(notes)])
