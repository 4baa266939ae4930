"""A table of text as Markdown and as LaTeX. Its first row is the header."""

import re
from collections.abc import Sequence

Rows = Sequence[Sequence[str]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# In characters: the longest word that is never broken, and what a line holds in LaTeX's \footnotesize.
_LONGEST_WORD, _LINE = 14, 66
_MOST_COLUMNS = 9


def markdown(table: Rows, caption: str) -> str:
    def plain(words: str) -> str:
        return re.sub(r"[\\`*_|<>&!]|\](?=\()", r"\\\g<0>", " ".join(words.split()))

    header, *rows = (f"| {' | '.join(map(plain, row))} |" for row in table)
    return "\n".join([header, "|---" * len(table[0]) + "|", *rows, "", plain(caption), ""])


def latex(table: Rows, caption: str) -> str:
    """A table with booktabs' rules, or plain ones in a document without that package. Cells wrap, to fit any page."""
    rules = [rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")]
    width = len(table[0])
    starts = [1] if width <= _MOST_COLUMNS else range(1, width, 6)
    step = width if width <= _MOST_COLUMNS else 6
    parts = [line for start in starts for line in _tabular([[row[0], *row[start : start + step]] for row in table])]
    return "\n".join(
        [r"\begin{table}", *rules, r"\centering", *parts, rf"\caption{{{_escaped(caption)}}}", r"\end{table}", ""]
    )


def _tabular(table: Rows) -> list[str]:
    longest = [
        min(_LONGEST_WORD, max(len(word) for cell in column for word in f"{cell} -".split())) + 2
        for column in zip(*table, strict=True)
    ]
    shares = [each / max(sum(longest), _LINE / 1.5) for each in longest]
    columns = "".join(rf"p{{\dimexpr{share - 0.001:.3f}\linewidth-2\tabcolsep\relax}}" for share in shares)
    header, *rows = (" & ".join(rf"\raggedright {_cell(cell)}" for cell in row) + r" \tabularnewline" for row in table)
    size = r"\footnotesize" if sum(longest) <= _LINE else r"\scriptsize"
    begin = [rf"{{{size}\setlength{{\tabcolsep}}{{2pt}}", rf"\begin{{tabular}}{{{columns}}}"]
    return [*begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\par}"]


def _cell(text: str) -> str:
    """A cell in LaTeX. An interval goes under its mean, and a long name may be broken anywhere."""
    words = [word if len(word) <= _LONGEST_WORD else "\0".join(re.findall(".{1,4}", word)) for word in text.split()]
    written = re.sub(r"(?<![\w-])-(?=\d)", "$-$", _escaped(" ".join(words)))
    return written.replace(" [", r"\newline{}[").replace("\0", r"\allowbreak{}")


def _escaped(words: str) -> str:
    return re.sub(r"[\\~^<>|&%$#_{}]", lambda sign: _LATEX.get(sign[0], f"\\{sign[0]}"), " ".join(words.split()))
