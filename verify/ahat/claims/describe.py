"""What to show of a condition that fails."""

import re
from collections.abc import Sequence

from ahat.claims.findings import Finding, HeadView, Key, as_float
from ahat.claims.vocabulary import Vocabulary, channel_hint
from ahat.errors import brief
from ahat.kernel import conditions as kinds
from ahat.kernel import reference
from ahat.kernel.conditions import Condition
from ahat.kernel.exact import by_value, sign
from ahat.kernel.meaning import Meaning
from ahat.kernel.moments import Moment
from ahat.kernel.reference import Cell
from ahat.kernel.weights import Output, Step, Value, visible
from ahat.transformer.hints import Hint
from ahat.transformer.model import Transformer
from ahat.transformer.readable import show_number, show_output, show_value
from ahat.transformer.rounds import rounds_of

MOST_KEYS = 40  # in a head's table
MOST_WINNERS = 12  # in a list of them


def wrong_value(vocabulary: Vocabulary, condition: Condition, moment: Moment, i: int) -> Finding:
    """For a condition that fails at i."""
    model, step, value = vocabulary.model, moment.step, _value(vocabulary, condition)
    channels = list(dict.fromkeys(next(iter(form)) for form in value.forms if form)) if value else []
    head = next((k for k, own in enumerate(moment.heads) if not own.write.keys().isdisjoint(channels)), None)
    intended = None
    if isinstance(condition, kinds.OfHead):
        head, intended = condition.head, condition.intended(moment, i)
    # The line of the value, or of the value that the head is named after, or of the sublayer.
    named = None if head is None else model.hints.values.get(moment.heads[head].name or "")
    sublayer = step and model.sublayers[step.place]
    sources = (own.source for own in (value if isinstance(value, Hint) else None, named, sublayer) if own)
    innermost, rounds = rounds_of(model, moment.point if moment.point.rounds else step)
    return Finding(
        condition.subject,
        *_expected_and_got(vocabulary, condition, value, moment, i),
        position=i,
        token=_token(moment, i),
        round=innermost,
        rounds=rounds,
        sublayer=(sublayer.name or step.place) if step and sublayer else "the embedding",
        step=step and _path(step),
        source=next(filter(None, sources), None),
        channels=channels,
        head=None if head is None else _head_view(moment, head, i, intended),
    )


def _path(step: Step) -> tuple[str | int, ...]:
    """The block, and then for each list on the way down, an index into it and its round; 0 if it runs once."""
    block, numbers = step.place.partition("[")[0], map(int, re.findall(r"\d+", step.place))
    rounds = step.rounds if block == "loop" else (0, *step.rounds)
    return block, *(x for pair in zip(numbers, rounds, strict=True) for x in pair)


def _value(vocabulary: Vocabulary, condition: Condition) -> Value | None:
    if isinstance(condition, kinds.Unchanged):
        return vocabulary.named.get(condition.subject) or channel_hint(condition.channel)
    return condition.value if isinstance(condition, kinds.Encodes) else None


def _expected_and_got(
    vocabulary: Vocabulary, condition: Condition, value: Value | None, moment: Moment, i: int
) -> tuple[str, str]:
    index = i - moment.extent.first
    cell = moment.after[index]
    match condition:
        case kinds.Encodes():
            return show_number(moment.value(condition.meaning, i), value), show_value(condition.value, cell)
        case kinds.Unchanged() if value:
            return f"{show_value(value, moment.round_start[index])} as before", show_value(value, cell)
        case kinds.HasWinner(anchored=True):
            return "the start token and at most one other", _show_winners(moment.winners(condition.head, i))
        case kinds.HasWinner():
            return "one winner" if condition.alone else "some winner", _show_winners(moment.winners(condition.head, i))
        case kinds.OfHead():
            return _show_winners(condition.intended(moment, i)), _show_winners(moment.winners(condition.head, i))
        case kinds.OfLabel():
            return _labels(condition, moment)
        case kinds.NewKey():
            return "none", str(condition.earlier(moment, i))
        case kinds.ReadIsNonzero():
            return "more than 0", "0"
        case kinds.ReadHasLength():
            return show_number(condition.wanted(moment)), show_number(moment.square(condition.group, i))
    values = {channel: channel_hint(channel) for channel in vocabulary.model.channels} | vocabulary.named
    mentioned = dict.fromkeys(re.findall(r"(\w+)\s*\(", condition.subject))
    shown = [f"{name}({i}) = {show_value(values[name], cell)}" for name in mentioned if name in values]
    return "true", f"false, with {', '.join(shown)}" if shown else "false"


def _labels(condition: kinds.OfLabel, moment: Moment) -> tuple[str, str]:
    """What a run's label should be, and what it is."""
    extent, steps = moment.extent, len(moment.extent.generated)
    said = condition.said(Meaning(moment.of_word.letters, extent.last - steps), steps + 1)
    got = reference.label(moment.model, moment.after[-1]) or "a tie"
    if isinstance(condition, kinds.Stops):
        return f"a stop within {min(said, extent.budget)} steps", f"{got} in run {steps + 1}"
    if isinstance(condition, kinds.Chooses):
        wanted = condition.labels[said] if 0 <= said < len(condition.labels) else f"a label with the index {said}"
    elif steps < len(said) and said[steps] != got:
        wanted = said[steps]
    else:
        length = str(steps + 1) if steps + 1 < len(said) else f"more than {len(said)}"
        return f"a transcript of length {len(said)}", length
    return f"{wanted} in run {steps + 1}", got


def _token(moment: Moment, i: int) -> str | None:
    return reference.sequence(moment.model, moment.word, moment.extent)[i - moment.extent.first]


def _head_view(moment: Moment, head: int, i: int, intended: set[int] | None) -> HeadView:
    pattern, first, winners = moment.pattern(head), moment.extent.first, moment.winners(head, i)
    seen = moment.extent.positions[visible(pattern.view, i - first, len(moment.after))]
    scores = {j: pattern.score(i - first, j - first) for j in seen}
    ranked = sorted(seen, key=lambda j: by_value(-scores[j]))
    behind = next((j for j in ranked if sign(scores[ranked[0]] - scores[j])), None)
    gap = None if behind is None else as_float(scores[ranked[0]] - scores[behind])
    misplaced = set() if intended is None else intended ^ winners
    shown = sorted(sorted(ranked, key=lambda j: j not in misplaced)[:MOST_KEYS])

    def key(j: int) -> Key:
        meant, token, x = None if intended is None else j in intended, _token(moment, j), scores[j]
        return Key(position=j, token=token, score=as_float(x), exact=str(x), wins=j in winners, intended=meant)

    return HeadView(pattern.head.name or f"heads[{head}]", list(map(key, shown)), len(seen) - len(shown), gap)


def _show_winners(positions: set[int] | None) -> str:
    listed = sorted(positions or ())
    text = ", ".join(map(str, listed[:MOST_WINNERS])) + (", …" if len(listed) > MOST_WINNERS else "")
    return f"winners {{{text}}}" if listed else "no winner"


def wrong_output(model: Transformer, n: int, output: Output, expected: Output, stream: Sequence[Cell]) -> Finding:
    """The final `stream` explains a missing output."""
    what, positions = "the output", model.read_positions(extent := model.extent(n))
    position = positions[-1] if positions else None
    if isinstance(output, list) and isinstance(expected, list) and len(output) == len(expected):
        k = next(k for k in range(len(output)) if output[k] != expected[k])
        what, position, output, expected = f"output {k + 1}", positions[k], output[k], expected[k]
    got = show_output(output)
    if model.generate:
        position, steps = extent.first + len(stream) - 1 if stream else None, len(stream) - len(extent.positions)
    if output is None and model.generate and stream and reference.label(model, stream[-1]) is not None:
        got += f", since it has not stopped within its budget of {steps} steps"
    elif output is None and position is not None:
        scores = reference.project(model.readout, stream[position - extent.first])
        best = max(scores.values(), key=by_value)
        got += f", since the labels {' and '.join(label for label, x in scores.items() if not sign(x - best))} tie"
    wanted = show_output(expected)
    if isinstance(expected, str) and expected not in model.readout:
        given = brief(expected.removeprefix("a label with the "))
        wanted = f"what no output can be (the claim gives {given}, and the labels are {brief(' '.join(model.readout))})"
    return Finding(what, wanted, got, position)
