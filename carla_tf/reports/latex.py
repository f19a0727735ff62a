"""A table as LaTeX, to be `\\input` where the booktabs package is loaded."""

import textwrap
from collections.abc import Iterable

from carla_tf.reports.exhibits import Cell, Exhibit

_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        **{line_break: " " for line_break in "\r\n"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\xa0": "~",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
    }
)


def _text(text: str) -> str:
    """The braces keep a leading [ or * from being read as an argument of the row before."""
    return f"{{{text.translate(_ESCAPES)}}}"


def _stacked(lines: Iterable[str], anchor: str, side: str) -> str:
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def _cell(cell: Cell, side: str) -> str:
    lines = [_text(cell.text), rf"{{\scriptsize{_text(cell.note)}}}"]
    return _stacked(lines, "t", side) if cell.note else lines[0]


def _heading(text: str, side: str) -> str:
    """A word or two a line, so that the numbers set the table's width."""
    lines = textwrap.wrap(text, 12, break_long_words=False, break_on_hyphens=False)
    return _stacked(map(_text, lines), "b", side)


def table(exhibit: Exhibit) -> str:
    sides = "l" + "r" * (len(exhibit.headings) - 1)
    header, *rows = (
        " & ".join(cells) + r" \\"
        for cells in (
            map(_heading, exhibit.headings, sides, strict=True),
            *(map(_cell, row, sides, strict=True) for row in exhibit.rows),
        )
    )
    return "\n".join(
        [
            f"% {exhibit.caption.translate(_ESCAPES)}. Needs \\usepackage{{booktabs}}.",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )
