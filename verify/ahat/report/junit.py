"""Results as JUnit XML, as Jenkins' junit-10.xsd has it, with one test for each claim.

An undecided claim is an error, since a skipped test looks green.
"""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ahat.check.results import OK, UNEXPECTED, ClaimResult, Results
from ahat.report import phrases
from ahat.report.terminal import counterexample
from ahat.report.text import plain


def render(results: Results) -> str:
    root = Element("testsuites", name="ahat")
    suite = SubElement(root, "testsuite", name="ahat")
    properties = SubElement(suite, "properties")
    for name, number in results.versions.items():
        SubElement(properties, "property", name=plain(name), value=plain(number))
    suite.extend(map(_case, results.claims))
    if results.interrupted or not results.claims:
        case = SubElement(suite, "testcase", classname="ahat", name="the run")
        SubElement(case, "error", type="unknown", message=phrases.summary(results))
    SubElement(suite, "system-out").text = plain(f"versions: {phrases.versions(results)}")
    totals = {key: len(suite.findall(f".//{tag}")) for key, tag in _COUNTED.items()}
    seconds = sum(length.seconds for claim in results.claims for length in claim.lengths)
    for element in (root, suite):
        element.attrib |= {key: str(count) for key, count in totals.items()} | {"time": f"{seconds:.3f}"}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error"}


def _case(claim: ClaimResult) -> Element:
    seconds = sum(length.seconds for length in claim.lengths)
    case = Element("testcase", classname=plain(claim.model) or "ahat", name=plain(claim.name), time=f"{seconds:.3f}")
    facts = {
        "verdict": phrases.verdict(claim),
        "statement": claim.statement,
        "lengths": phrases.lengths(claim),
        "alphabet": phrases.alphabet(claim),
        "assumptions": "; ".join(phrases.assumptions(claim)) or "none",
        "method": phrases.method(claim),
    }
    details = [*(counterexample(claim.counterexample) if claim.counterexample else ()), *phrases.reasons(claim)]
    if claim.status != OK:
        tag, message = "failure" if claim.status == UNEXPECTED else "error", f"{facts['verdict']} ({facts['lengths']})"
        SubElement(case, tag, type=claim.verdict, message=message).text = plain("\n".join(details))
    lines = [f"{name}: {value}" for name, value in facts.items()] + details * (claim.status == OK)
    SubElement(case, "system-out").text = plain("\n".join(lines))
    return case
