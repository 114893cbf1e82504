"""Results as a table for a paper's appendix. It needs the package longtable, and no other."""

import re

from pylatexenc.latexencode import UnicodeToLatexEncoder

from ahat.check.results import ClaimResult, Results
from ahat.report import phrases
from ahat.report.text import plain

LONGEST_INPUT = 200
_COLUMNS = {"Claim": 0.29, "Alphabet": 0.11, "Assumptions": 0.22, "Result": 0.25, "Method": 0.13}  # of the line
# A typewriter font has these at their ASCII places in every encoding.
_SPECIAL = "\\{}$&#^_~%<>|\"`'-"
_UNICODE = UnicodeToLatexEncoder(
    non_ascii_only=True,
    replacement_latex_protection="braces-all",
    unknown_char_policy=lambda character: f"[U+{ord(character):04X}]",
    unknown_char_warning=False,
)


def code(words: str) -> str:
    """In a typewriter font, where lines may also break after punctuation."""

    def one(character: str) -> str:
        own = f"\\symbol{{{ord(character)}}}" if character in _SPECIAL else _UNICODE.unicode_to_latex(character)
        return own + "\\allowbreak{}" * (character in "._,([=")

    return f"\\texttt{{{''.join(map(one, ' '.join(plain(words).split())))}}}"


def text(words: str) -> str:
    """In the running font, but for what that lacks."""
    pieces = re.split(r"([\\{}$&#^_~%<>|\"`]+)", " ".join(plain(words).split()))
    return "".join(code(piece) if k % 2 else _UNICODE.unicode_to_latex(piece) for k, piece in enumerate(pieces))


def _sizes(words: str) -> str:
    return text(words).replace("n = ", "$n$ = ").replace("..", "--")


def render(results: Results) -> str:
    widths = "".join(f"p{{\\dimexpr{share}\\linewidth-2\\tabcolsep\\relax}}" for share in _COLUMNS.values())
    titles = " & ".join(f"\\textbf{{{title}}}" for title in _COLUMNS)
    legend = " ".join(
        f"\\emph{{{verdict.capitalize()}}}: {meaning}." for verdict, meaning in phrases.legend(results.claims)
    )
    caption = (
        f"Claims checked with ahat. {phrases.summary(results)} {legend} Versions: {text(phrases.versions(results))}."
    )
    lines = [
        "% Needs \\usepackage{longtable}.",
        "{\\footnotesize",
        f"\\begin{{longtable}}{{{widths}}}",
        f"\\caption[Claims checked with ahat]{{{caption}}}\\\\",
        f"\\hline {titles}\\\\ \\hline \\endfirsthead",
        f"\\hline {titles}\\\\ \\hline \\endhead",
        *map(_row, results.claims),
        "\\end{longtable}}",
    ]
    return "\n".join(lines) + "\n"


def _row(claim: ClaimResult) -> str:
    result = [f"\\textbf{{{_sizes(phrases.verdict(claim))}}}"]
    result += [] if phrases.for_every_length(claim) else [_sizes(phrases.lengths(claim))]
    if found := claim.counterexample:
        shown = found.text if len(found.text) <= LONGEST_INPUT else f"{found.text[:LONGEST_INPUT]}..."
        result.append(f"by {code(shown) if shown else 'the empty word'}")
    title = f"\\textbf{{{text(claim.name)}}}" + (f" ({text(claim.cite)})" if claim.cite else "")
    cells = [
        [title, code(claim.statement)],
        [code(phrases.alphabet(claim))],
        list(map(code, phrases.assumptions(claim))) or ["none"],
        result,
        [text(phrases.method(claim))],
    ]
    return " & ".join("\\raggedright{}" + "\\par{}".join(cell) for cell in cells) + "\\tabularnewline\\hline"
