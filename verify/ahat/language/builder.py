"""The `m` of a construction: every gadget, and the way from a result to weights."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import count
from typing import Any, Self

from ahat.errors import InputError
from ahat.language.arithmetic import Arithmetic
from ahat.language.core import tokens_of
from ahat.language.counting import Scalar
from ahat.language.emit import Emitter
from ahat.language.linear import Linear, Phase, channels_of
from ahat.language.naming import Names
from ahat.language.schedule import schedule
from ahat.language.sublayers import Sublayers
from ahat.language.tracing import Call, Tracer, gadget
from ahat.language.values import Flag, Raw, Symbol, Value, as_form, as_value
from ahat.transformer.hints import Hints
from ahat.transformer.model import Transformer
from ahat.transformer.validate import validate

Result = Flag | Symbol | bool | Mapping[str, Scalar]


class Builder(Arithmetic, Sublayers):
    """Collects steps. A compiler can make one directly, and finish with `build`."""

    @classmethod
    def for_compiler(cls, alphabet: Iterable[str], source: str, **settings: Any) -> Self:
        """For an alphabet that someone else chose, at `source`: the start and padding tokens are made to differ."""
        tokens, tracer = tokens_of(alphabet), Tracer(own_frame=True, naming=settings.pop("name_variables", True))
        bos, pad = (next(t for k in count(1) if (t := mark * k) not in tokens) for mark in "$_")
        with tracer.within(Call(source)):
            return cls(tokens, bos=bos, pad=pad, _tracer=tracer, **settings)

    def on_behalf_of(self, source: str) -> AbstractContextManager[None]:
        """For a compiler: the steps in the `with` block belong to this FILE:LINE, and variables name nothing."""
        return self._graph.tracer.within(Call(source))

    def keep(self, value: Value, name: str) -> None:
        """Names a value that was made `on_behalf_of` a line, so that it is computed and claims can speak of it."""
        kept = self._graph.tracer.adopt(value)
        assert isinstance(kept, Value)
        kept.named(name)

    @gadget
    def build(self, result: Result) -> Transformer:
        """A flag makes a recogniser, a symbol outputs its label, and a dict gives each label's score."""
        graph = self._graph
        if graph.phase == Phase.LOOP:
            raise graph.error("the loop has not ended; build after the `with` block")
        readout = self._readout(result)
        read_out = channels_of(readout.values())
        graph.check_available(read_out)
        # Entries and hidden units are not in the stream, so they get no hint.
        values = [value for value in self._compute_named() if not isinstance(value, Raw) or value._form.in_stream]
        plan = schedule(graph, [*read_out, *channels_of(form for value in values for form in value._forms())])
        names = Names(graph, plan, values, read_out)
        emitter = Emitter(graph, plan, names)
        used = {cell: weights for cell, weights in graph.embedding.items() if cell in plan.live}
        model = Transformer(
            name=self.name,
            alphabet=self.alphabet,
            bos=self.bos,
            eos=self.eos,
            pad=self.pad,
            embedding={t: {names.cells[c]: w[t] for c, w in used.items() if t in w} for t in self._tokens},
            position={names.cells[cell]: feature for cell, feature in graph.features.items() if cell in plan.live},
            padding=self._padding,
            loops=self._loops or self._expression(0, "loops", "n"),
            setup=emitter.blocks[Phase.SETUP],
            loop=emitter.blocks[Phase.LOOP],
            final=emitter.blocks[Phase.FINAL],
            readout={label: emitter.form(form) for label, form in readout.items()},
            readout_at=self.readout_at,
            hints=Hints(values=emitter.hints(), definitions=tuple(self._definitions)),
        )
        try:
            validate(model)
        except InputError as error:
            raise graph.error(str(error)) from None
        return model

    def _readout(self, result: object) -> dict[str, Linear]:
        graph = self._graph
        if isinstance(result, Mapping):
            scores = {str(label): as_form(graph, score) for label, score in result.items()}
            if not all(form.in_stream for form in scores.values()):
                raise graph.error("a score is still inside a sublayer; write it out with m.feed_forward(...)")
            return scores
        if not isinstance(result, Flag | Symbol | bool):
            raise graph.error(
                f"a construction returns a flag, a symbol or a dict of scores, not {result!r}; "
                "compare a number, as in `return x > 0`"
            )
        value = as_value(graph, result)
        assert isinstance(value, Flag | Symbol)
        if value._name is None and value._call is not None:
            value._name = "output"
        forms = value._indicators()
        if isinstance(value, Flag):
            return {"1": forms[True], "0": forms[False]}
        return {str(label): form for label, form in forms.items()}
