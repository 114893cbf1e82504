"""The blocks of Lemma 1: which copy of which of the encoder's positions each blank stands for.

    $ input | ruler | table: W rows | block 1 | block 2 | ... | last block

W is the length of the encoder's sequence. A row or a block is a separator and then W positions, with offsets 0 to W.
The positions of a block after its separator are *cells*, and all other positions are *idle*. The ruler measures W, and
the table is there only for a position embedding.
"""

from collections.abc import Collection

from ahat import Builder, Flag, Form, Hash, Transformer
from ahat_models.arithmetic import ONE, text
from ahat_models.causal.positions import Features, Residue, Share
from ahat_models.causal.ruler import Ruler
from ahat_models.forms import Sum, unused

# So many blocks are told apart by a constant weight. Later ones need a smaller query, which rounding disturbs.
UNSHRUNK = 256


class Values:
    """The named values of a built model, as forms over its channels."""

    def __init__(self, model: Transformer) -> None:
        self.model, self.one = model, Sum.of("one")

    def __getitem__(self, name: str) -> list[Sum]:
        return [Sum(form) for form in self.model.hints.values[name].forms]

    def flag(self, name: str) -> Sum:
        """As 0 or 1."""
        return (self[name][0] + self.one) * (self.one["one"] / 2)


class Layout(Values):
    """`extras` names those of `own_block`, `own`, `mirror`, `first` and `last` that the simulation will use."""

    def __init__(self, encoder: Transformer, features: Features, extras: Collection[str]) -> None:
        self.encoder, self.has_table = encoder, features.needs_table
        self.bos = int(encoder.bos is not None)
        start, blank = (unused(token, encoder.alphabet) for token in "$_")
        m = Builder(encoder.alphabet, bos=start, pad=blank, padding=1)
        ruler = Ruler(m, encoder.padding)
        self.width = Sum.of("n") + ruler.measure() + ONE * (self.bos + (encoder.eos is not None))
        self.ruler = ruler.length

        _width, _laid = ruler.hash(self.width), ruler.beyond
        _opens = _laid & m.exists(query=m.ratio(m.count(_laid) - 1, _width + 1) + 1)
        _row = m.count(_opens)
        offset = m.count(key=_row, among=_laid & ~_opens)
        block = _row - _width if self.has_table else _row
        cell = (offset > 0) & (block > 0)
        (cell & (block == 1)).named("in_first_block")
        m.position.named("position")
        m.is_start.named("start")
        (m.position - _width - 1).named("block_back")
        self._copy_tokens(m, cell, offset - self.bos, ruler.counts["n"])

        for name, feature in features.known.items():
            if isinstance(feature, Residue):
                _number = offset - self.bos if feature.variable == "i" else ruler.counts["n"]
                (cell & (_number % feature.modulus == feature.remainder)).named(name)
            else:
                _counted, _filled = self._table(
                    feature, offset + 1, _row - self.bos, ruler.counts["n"], _width - self.bos
                )
                _counted &= _laid & (block <= 0)
                _key, _query = m.select(_counted, _row, 0), m.select(cell, offset, 0)
                m.average(_counted & _filled, query=_query, key=_key).named(name)
        if "own_block" in extras:
            # Fetched from one position, it has the same coordinates throughout a block, however they are rounded.
            m.at(block, m.position).named("own_block")
        if "own" in extras:
            m.select(cell, m.position, 0).named("own")
            (~cell & (block <= UNSHRUNK)).named("early")
        if "mirror" in extras:
            m.subtract(_width + 1, offset).named("mirror")
        if "first" in extras:
            (offset == 1).named("first")
            (m.position - 1).named("previous")
        if "last" in extras:
            (offset == _width).named("last")
        super().__init__(m.build(cell))

    def _copy_tokens(self, m: Builder, cell: Flag, i: Hash, n: Hash) -> None:
        """A cell gets the token that the encoder has at position i."""
        encoder = self.encoder

        def token(cell: bool, fetched: str, ends: bool) -> str:
            if not cell:
                return "idle"
            if fetched in encoder.alphabet:
                return f"is_{fetched}"
            return "start" if fetched == m.bos else "end" if ends else "blank"

        _ends = m.constant(False) if encoder.eos is None else i == n + 1
        m.table(token, cell, m.at(i, m.token), _ends).named("copy")

    @property
    def embedding(self) -> dict[str, Form]:
        """The encoder's, by the labels of `copy`."""
        encoder = self.encoder
        tokens = {"start": encoder.bos, "end": encoder.eos, "blank": encoder.pad}
        tokens |= {f"is_{token}": token for token in encoder.alphabet}
        return {label: encoder.embedding.get(token, {}) for label, token in tokens.items() if token is not None}

    @staticmethod
    def _table(share: Share, column: Hash, i: Hash, n: Hash, last: Hash) -> tuple[Flag, Flag]:
        """The row for position i counts `whole` of its columns and fills `part` of those, so its mean is the share."""
        numbers: dict[str, Hash | int] = {"1": 1, "i": i, "n": n, "N": last}
        return (column <= numbers[share.whole] + share.shift) | (column == 1), column <= numbers[share.part]

    def padding(self, moves: str) -> str:
        """The decoder's, if the live flag moves so often. It ends at the last cell that the encoder reads out."""
        ends = {"each": text(Sum.of("n") + ONE * self.bos), "first": f"min({text(self.width)}, 1)"}
        rows = f"{text(self.width)} + {moves}" if self.has_table else moves
        parts = [text(self.ruler)] if self.ruler else []
        parts.append(f"({rows})*({text(self.width + ONE)})")
        return " + ".join([*parts, "1", ends.get(self.encoder.readout_at, text(self.width))])
