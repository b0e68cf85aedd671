"""The methods and the tables as LaTeX, in which every text is set as it reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from probegrid.report.tables import Table

_MOST_ROWS, _WIDEST, _LONG_WORDS = 32, 84, 40  # On a page; the last two in characters.
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {'"': r"\texttt{\char34}", "−": "$-$", "→": r"$\to$", "±": r"$\pm$", "×": r"$\times$"}
    | {"●": r"$\bullet$", "○": r"$\circ$", "◇": r"$\diamond$"}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)


def escape(text: str) -> str:
    r"""The text with nothing in it that LaTeX would act on.

    >>> print(escape(r"[a_b] 5% \x --"))
    {}[a\_b] 5\% \textbackslash{}x -{}-
    """
    # The end of a row or a rule would take a leading [ or * as its own, and -- is one dash.
    return re.sub(r"^(?=\s*[\[*])|(?<=([-',]))(?=\1)", "{}", text.translate(_ESCAPES))


def methods_file(paragraphs: Mapping[str, Sequence[tuple[str, Sequence[str]]]]) -> str:
    """Each study's paragraph, from its sentences and the keys that each cites."""
    lines = [r"% Needs \usepackage{natbib} and \bibliography{references}."]
    for study, sentences in paragraphs.items():
        lines += ["", rf"\paragraph{{{escape(study)}}}"]
        for text, keys in sentences:
            lines.append(escape(text) + (rf"~\citep{{{','.join(keys)}}}." if keys else "."))
    return "\n".join(lines) + "\n"


def tables_file(runs: Mapping[str, Sequence[Table]]) -> str:
    """The floats of each run's tables, under the words that name the run in their captions."""
    lines = [r"% Needs \usepackage{booktabs}. Scripts other than Latin need XeLaTeX or LuaLaTeX."]
    for run, tables in runs.items():
        for table in tables:
            lines += _floats(table, run)
        lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _cell(text: str) -> str:
    """A long formula has no spaces, so it may also break after a + or a semicolon."""
    if len(text) <= _LONG_WORDS:
        return escape(text)
    return r"{\raggedright " + re.sub("[+;]", r"\g<0>\\allowbreak{}", escape(text)) + r"\par}"


def _floats(table: Table, run: str) -> Iterator[str]:
    """A wide table goes on below its first columns, and a long one in a further float."""
    header, *rows = table.rows
    widths = [max(len(row[column]) for row in table.rows) for column in range(len(header))]
    labels, room = range(table.labels), _WIDEST
    room -= sum(min(widths[column], _LONG_WORDS) + 2 for column in labels)
    blocks: list[list[int]] = [[]]
    for column in range(table.labels, len(header)):
        if blocks[-1] and sum(widths[index] + 2 for index in [*blocks[-1], column]) > room:
            blocks.append([])
        blocks[-1].append(column)
    left = "".join(r"p{0.45\linewidth}" if widths[label] > _LONG_WORDS else "l" for label in labels)
    if table.labels == len(header):  # All of it is text, which shares the page's width.
        left = f"p{{{0.85 / len(header):.2f}\\linewidth}}" * len(header)
    lines = max(1, ceil(max(widths[: table.labels], default=0) / _LONG_WORDS))
    step = max(1, (_MOST_ROWS // len(blocks) - 2) // min(lines, 3))
    for start in range(0, len(rows), step):
        caption = f"{table.title}, for {run}{' (continued)' * bool(start)}. {table.note}"
        yield from ("", r"\begin{table}[htbp]", r"\centering\footnotesize")
        yield rf"\caption{{{escape(caption.strip())}}}"
        for block in blocks:
            first, *body = (
                " & ".join(_cell(row[column]) for column in [*labels, *block]) + r" \\"
                for row in [header, *rows[start : start + step]]
            )
            yield rf"\smallskip\begin{{tabular}}{{{left}{'r' * len(block)}}}"
            yield from (r"\toprule", first, r"\midrule", *body, r"\bottomrule")
            yield r"\end{tabular}\par"
        yield r"\end{table}"
