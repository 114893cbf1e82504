"""A case as the JSON that the page's scripts read. Positions in it are indices into the sequence."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from flint import fmpq

from ahat.claims.claim import with_counts
from ahat.kernel.exact import Real, Surd
from ahat.kernel.exact.order import ball
from ahat.kernel.weights import Attention, FeedForward, Form, Head, Layer, Node, Repeat, offsets
from ahat.report.explorer.case import Case, Run
from ahat.report.explorer.marks import Mark
from ahat.report.explorer.ties import Codes
from ahat.report.explorer.trace import Pool, StepTrace, Trace, constant_channels
from ahat.transformer.model import Transformer
from ahat.transformer.readable import show_output
from ahat.transformer.rounds import loop_name, rounds_of, show_rounds
from ahat.transformer.words import show_word

LONGEST_EXACT = 400  # characters
Json = dict[str, Any]


def payload(case: Case) -> Json:
    subject, claim = case.subject, case.subject.claim
    runs = [run for run in (case.run(), case.run_beside()) if run]
    stated = subject.statement is not None
    return {
        "title": claim.name or subject.model.name,
        "cite": claim.cite,
        "statement": subject.statement,
        "assumptions": list(subject.assumptions),
        "admitted": case.admitted(),
        "repair": stated and claim.expect == "refuted",
        "alphabet": subject.model.alphabet,
        "input": show_word(case.word, subject.model.alphabet),
        "loops": list(_loops(subject.model, case.loops)),
        "padding": case.padding,
        "replay": case.replay,
        "sources": dict(subject.sources),
        "runs": list(map(_run, runs)),
    }


def _loops(model: Transformer, counts: str | None) -> Iterator[Json]:
    """`key` names the loop in a list of counts, which cannot hold every name."""
    for place, repeat in with_counts(model, counts, None).repeats.items():
        name, own = loop_name(model, place), model.repeats[place].count
        yield {"name": name, "key": name if name.isidentifier() else place, "count": str(repeat.count), "own": str(own)}


def _number(x: Real) -> str:
    """As p/q or p/q√r; or for any other number, a close fraction, a bar and the exact form."""
    if isinstance(x, Surd) and len(x.terms) == 1:
        (((radicand, powers), c),) = x.terms.items()
        if not powers and radicand.bit_length() < 1000:
            return f"{c}√{radicand}"
    elif not isinstance(x, Surd) and fmpq(x).height_bits() < 1000:
        return str(x)
    around = next((own for bits in (256, 4096) if (own := ball(x, bits)).rel_accuracy_bits() > 150), None)
    mantissa, exponent = (0, 0) if around is None else around.mid().man_exp()
    spare = max(int(mantissa).bit_length() - 160, 0)
    near = fmpq(mantissa >> spare) * fmpq(2) ** max(min(exponent + spare, 2000), -2000)
    exact = str(x if isinstance(x, Surd) else fmpq(x))
    return f"{near}|{exact if len(exact) <= LONGEST_EXACT else exact[:LONGEST_EXACT] + '…'}"


def _runs_of(column: bytes) -> list[int]:
    """Pairs of a difference and how often it repeats, which is short for constants and for counting."""
    differences = np.diff(np.frombuffer(column, dtype=np.int64), prepend=0)
    starts = np.flatnonzero(np.diff(differences, prepend=differences[:1] + 1))
    pairs = np.column_stack([differences[starts], np.diff(starts, append=len(differences))])
    return list(pairs.ravel().tolist())


def _run(run: Run) -> Json:
    trace, marks, model = run.trace, run.marks, run.trace.model
    columns: Pool[bytes] = Pool()

    def column(codes: Codes) -> int:
        return columns.code(codes.astype(np.int64).tobytes())

    def step(record: StepTrace) -> Json:
        return {
            "place": record.step and record.step.place,
            "rounds": record.step.rounds if record.step else (),
            "when": show_rounds(*rounds_of(model, record.step)),
            "channels": [[name, column(codes)] for name, codes in record.channels.items()],
            "rows": [[k, None if codes is None else column(codes)] for k, codes in record.rows.items()],
            "squares": list(map(column, record.squares)),
            "heads": [
                {"query": list(map(column, head.query)), "key": list(map(column, head.key))}
                | {name: column(codes) for name, codes in vars(head.best).items()}
                for head in record.heads
            ],
        }

    constant, first = constant_channels(model), trace.extent.first
    tokens = column(trace.texts.codes(token or "" for token in trace.tokens))
    steps = list(map(step, trace.steps))
    return {
        "name": model.name,
        "conventions": _conventions(model),
        "numerics": "; ".join(_numerics(model)),
        **asdict(trace.extent),
        "generated": len(trace.extent.generated),
        "loops": [{"name": loop_name(model, place), "rounds": trace.extent.rounds[place]} for place in model.repeats],
        "grid": trace.extent.grid and trace.extent.grid._asdict(),
        "size": trace.size,
        "hasEnd": model.eos is not None,
        "output": show_output(trace.output) if trace.generated == trace.extent.generated else "none yet",
        "expected": show_output(marks.expected) if run.judged and marks.compared else None,
        "judged": run.judged,
        "tokens": tokens,
        "rows": [
            {"name": row.name, "kind": row.kind, "detail": row.detail, "channels": row.channels}
            | {"source": row.hint.source, "means": row.hint.means, "labels": row.hint.labels}
            | {"forms": list(map(_form, row.hint.forms))}
            for row in trace.rows
        ],
        "constant": sorted(constant),
        "positional": list(model.position),
        "sublayers": {
            node.place: _sublayer(node.place, model.sublayers[node.place], constant, trace.extent.n)
            | {"path": path, "around": [loop_name(model, loop) for loop in node.around]}
            for node, path in _paths(model.tree)
        },
        "steps": steps,
        "wrong": [_mark(own, trace) for own in marks.wrong],
        "violation": marks.violation and _mark(marks.violation, trace),
        "intended": [[k, h, i - first, [j - first for j in js]] for (k, h, i), js in marks.intended.items()],
        "notes": marks.notes,
        "columns": list(map(_runs_of, columns.items)),
        "texts": trace.texts.items,
        "numbers": list(map(_number, trace.numbers.items)),
    }


def _paths(nodes: Iterable[Node], above: tuple[int, ...] = ()) -> Iterator[tuple[Node, tuple[int, ...]]]:
    """Each sublayer with a number for each depth. The loops of a body count 1, 3, 5, and what is around them 0, 2, 4.

    Unlike places, these agree between models that have the same loops and other sublayers.
    """
    part = 0
    for node in nodes:
        if isinstance(node.item, Repeat):
            yield from _paths(node.body, (*above, part + 1))
            part += 2
        else:
            yield node, (*above, part)


def _conventions(model: Transformer) -> list[str]:
    heads = model.heads.values()
    return [
        f"masks: {', '.join(sorted({head.mask for head in heads})) or 'no heads'}",
        f"ties: {', '.join(sorted({head.ties for head in heads})) or 'no heads'}",
        f"output read at: {model.readout_at}",
        f"padding: {model.padding}",
        *(
            [f"decoding: at most {own.steps} tokens, until {' or '.join(own.stop) or 'a tie'}"]
            if (own := model.generate)
            else ()
        ),
        *_numerics(model),
        *(f"rounds of {loop_name(model, place)}: {repeat.count}" for place, repeat in model.repeats.items()),
    ]


def _numerics(model: Transformer) -> list[str]:
    soft = sorted({f"softmax at temperature {own.temperature}" for own in model.heads.values() if own.temperature})
    return [f"rounded to {model.round.bits} bits on a {model.round.grid} grid", *soft] if model.round else soft


def _mark(mark: Mark, trace: Trace) -> Json:
    finding, rows = mark.finding, trace.rows
    step = trace.steps[mark.step].step if trace.steps else None
    named = [k for k, row in enumerate(rows[:-1]) if row.name == finding.what or row.channels == (finding.what,)]
    if finding.sublayer is None:
        named = [len(rows) - 1]
    elif mark.head is not None and step and isinstance(layer := trace.model.sublayers[step.place], Attention):
        named = [
            k for k, row in enumerate(rows[:-1]) if not layer.heads[mark.head].write.keys().isdisjoint(row.channels)
        ]
    return {
        "step": mark.step,
        "index": None if finding.position is None else finding.position - trace.extent.first,
        "row": min(named, key=lambda k: rows[k].detail, default=None),
        "head": mark.head,
        "what": finding.what,
        "when": finding.when,
        "expected": finding.expected,
        "got": finding.got,
    }


def _form(form: Form) -> list[tuple[str, str]]:
    return [(name, _number(weight)) for name, weight in form.items()]


def _settings(head: Head, n: int) -> Json:
    sharpness = head.sharpness(n)
    return {
        "sees": offsets(head.view(n)),
        "window": head.window and str(head.window.whole(n=n)),
        "temperature": head.temperature and head.temperature.text,
        "sharpness": None if sharpness is None else _number(sharpness),
        "rotary": [angle.text for angle in head.rotary],
    }


def _sublayer(place: str, layer: Layer, constant: set[str], n: int) -> Json:
    def channels(names: Iterable[str]) -> list[str]:
        """Those behind some names of the read."""
        return list(dict.fromkeys(x for name in names for x, w in layer.read[name].items() if w and x not in constant))

    def behind(forms: Mapping[str, Form]) -> list[tuple[str, list[str]]]:
        return [(channel, channels(form)) for channel, form in forms.items()]

    described: Json = {
        "name": layer.name or place,
        "source": layer.source,
        "read": [(name, _form(form)) for name, form in layer.read.items()],
        "groups": layer.groups,
    }
    if isinstance(layer, FeedForward):
        through = {
            channel: {name: weight for unit in form for name, weight in layer.hidden[unit].items()}
            for channel, form in layer.write.items()
        }
        return described | {"feeds": behind(through), "heads": []}
    heads = [
        {"name": head.name or f"head {k}", "mask": head.mask, "ties": head.ties, "feeds": behind(head.write)}
        | {"query": list(map(channels, head.query)), "key": list(map(channels, head.key))}
        | _settings(head, n)
        for k, head in enumerate(layer.heads)
    ]
    return described | {"feeds": [], "heads": heads}
