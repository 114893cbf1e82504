"""Results as a table for a paper's appendix. It needs the package longtable, and no other."""

import re

from pylatexenc.latexencode import unicode_to_latex

from ahat.check.results import ClaimResult, Results
from ahat.report import phrases
from ahat.report.text import one_line, plain

LONGEST_INPUT = 200
LONGEST_CELL = 90  # characters; a longer formula becomes a note below the table
_COLUMNS = {"Claim": 0.29, "Alphabet": 0.11, "Assumptions": 0.22, "Result": 0.25, "Method": 0.13}  # of the line
# A typewriter font has these at their ASCII places in every encoding.
_SPECIAL = "\\{}$&#^_~%<>|\"`'-"
# The letters and signs that LaTeX can set without a further package.
_PLAIN_LATEX = re.compile("[À-ÏÑ-Ýß-ïñ-ýÿĆ-ďĒ-ėĚ-ĥŁ-ňŐ-šŮ-űŹ-žΓΔΘΛΞΠΣΦΨΩα-ξπ-ωℓ¬±·–—…←→↔⇒⇔∀∃∈∧∨∩∪≈≠≤≥⊆⊤⊥]")


def _character(character: str) -> str:
    if character.isascii():
        return f"\\symbol{{{ord(character)}}}" if character in _SPECIAL else character
    return f"{{{unicode_to_latex(character)}}}" if _PLAIN_LATEX.match(character) else f"[U+{ord(character):04X}]"


def code(words: str) -> str:
    """In a typewriter font. A long word may break after any sign."""

    def word(own: str) -> str:
        return "".join(_character(x) + "\\allowbreak{}" * (len(own) > 12 and not x.isalnum()) for x in own)

    return f"\\texttt{{{' '.join(map(word, plain(words).split()))}}}"


def text(words: str) -> str:
    """In the running font, but for the signs that it lacks."""

    def one(x: str) -> str:
        return code(x) if x in _SPECIAL and x not in "'-" else _character(x) if not x.isascii() else x

    escaped = "".join(one(x) + "\\allowbreak{}" * (x in "_[") for x in one_line(words))
    return escaped.replace("--", "-{}-")


def _excerpt(words: str) -> str:
    return code(words if len(words) <= LONGEST_INPUT else f"{words[:LONGEST_INPUT]}...")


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
    formulas = [own for claim in results.claims for own in (claim.statement, *phrases.assumptions(claim))]
    notes = {own: f"F{k}" for k, own in enumerate(dict.fromkeys(x for x in formulas if len(x) > LONGEST_CELL), 1)}
    lines = [
        "% Needs \\usepackage{longtable}.",
        "{\\footnotesize\\frenchspacing\\setlength{\\LTcapwidth}{\\linewidth}",
        f"\\begin{{longtable}}{{{widths}}}",
        f"\\caption[Claims checked with ahat]{{{caption}}}\\\\",
        f"\\hline {titles}\\\\ \\hline \\endfirsthead",
        f"\\hline {titles}\\\\ \\hline \\endhead",
        *(_row(claim, notes) for claim in results.claims),
        "\\end{longtable}",
        *(f"{{\\raggedright\\noindent({label}) {code(formula)}\\par\\smallskip}}" for formula, label in notes.items()),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _row(claim: ClaimResult, notes: dict[str, str]) -> str:
    def formula(words: str) -> str:
        return f"({notes[words]})" if words in notes else code(words)

    result = [f"\\textbf{{{_sizes(phrases.verdict(claim))}}}"]
    if not phrases.for_every_length(claim) and not phrases.verdict(claim).startswith(phrases.lengths(claim)):
        result.append(_sizes(phrases.lengths(claim)))
    if found := claim.counterexample:
        counts = phrases.counts(next(length for length in claim.lengths if length.counterexample is found))
        result.append(f"by {_excerpt(found.text) if found.text else 'the empty word'}{text(counts)}")
        if (wrong := found.first_wrong).sublayer:
            result.append(f"first wrong: {_excerpt(wrong.what)} at position {wrong.position} {text(wrong.when)}")
        causes = [own for own in found.causes if own.mend and own.kind != "claim"]
        result += [text(f"cause: {phrases.cause(own)}; {phrases.mend(own)}") for own in causes[:1]]
    result += map(text, (*phrases.costs(claim), *phrases.uncertified(claim)))
    title = f"\\textbf{{{text(claim.name)}}}" + (f" ({text(claim.cite)})" if claim.cite else "")
    cells = [
        [title, formula(claim.statement)],
        [code(phrases.alphabet(claim))],
        list(map(formula, phrases.assumptions(claim))) or ["none"],
        result,
        [text(phrases.method(claim))],
    ]
    return " & ".join("\\raggedright{}" + "\\par{}".join(cell) for cell in cells) + "\\tabularnewline\\hline"
