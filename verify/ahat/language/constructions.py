"""A Python function together with the settings that make it a transformer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, signature
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar

from ahat.display import Displayed
from ahat.errors import InputError, suggest
from ahat.kernel.weights import GridKind, ReadoutAt
from ahat.language.builder import Builder, Masking
from ahat.language.loops import StateIsNotWhole
from ahat.language.tracing import Call, Tracer, here, place
from ahat.language.values import Value
from ahat.transformer.model import Transformer

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
# A setting is given outright, or as a function of some of the construction's parameters, which it takes by name.
Setting: TypeAlias = T | Callable[..., T]


class Construction(Displayed, Generic[P, R]):
    def __init__(
        self,
        function: Callable[Concatenate[Builder, P], R],
        settings: Mapping[str, object],
        changes: Mapping[str, object] | None = None,
    ) -> None:
        self.function, self._settings, self._changes = function, settings, dict(changes or {})
        self.__doc__ = function.__doc__
        self.source = place(function.__globals__, function.__code__.co_filename, function.__code__.co_firstlineno)
        self._defaults = {p.name: p.default for p in list(signature(function).parameters.values())[1:]}
        self._model: Transformer | None = None
        self.parent: Construction[P, R] | None = None  # what this is a variant of

    @property
    def parameters(self) -> dict[str, object]:
        return {name: x for name, x in (self._defaults | self._changes).items() if x is not Parameter.empty}

    @property
    def name(self) -> str:
        changes = ", ".join(f"{name}={_show(value)}" for name, value in self._changes.items())
        return self.function.__name__ + (f"({changes})" if changes else "")

    def __repr__(self) -> str:
        return f"<construction {self.name}>"

    def variant(self, **parameters: object) -> Construction[P, R]:
        for name in parameters:
            if name not in self._defaults:
                raise InputError(f"{here()}: {self.name} has no parameter {name!r}; {suggest(name, self._defaults)}")
        variant = Construction(self.function, self._settings, self._changes | parameters)
        variant.parent = self
        return variant

    def __call__(self, m: Builder, /, *args: P.args, **parameters: P.kwargs) -> R:
        """Adds the construction's steps to another's builder, whose settings apply."""
        if not isinstance(m, Builder):
            raise InputError(f"{here()}: a construction is called on a builder; for weights, write .build()")
        given = list(self._defaults)[: len(args)]
        changes: Any = {name: value for name, value in self._changes.items() if name not in given} | parameters
        return self.function(m, *args, **changes)

    def build(self) -> Transformer:
        if self._model is None:
            if missing := [name for name in self._defaults if name not in self.parameters]:
                raise InputError(f"{self.source}: {missing[0]!r} has no default; write .variant({missing[0]}=...)")
            try:
                self._model = self._traced(whole_states=True)
            except StateIsNotWhole:
                self._model = self._traced(whole_states=False)
        return self._model

    def _traced(self, whole_states: bool) -> Transformer:
        tracer = Tracer(own_frame=False)
        with tracer.within(Call(self.source)):
            settings: Any = {name: self._resolve(name, setting) for name, setting in self._settings.items()}
            m = Builder(**settings, name=self.name, _tracer=tracer)
        m._whole_states = whole_states
        result: Any = self.function(m, **self._changes)  # type: ignore[call-arg, arg-type]
        tracer.collect_names()
        with tracer.within(Call(result._call.source if isinstance(result, Value) and result._call else self.source)):
            return m.build(result)

    def _resolve(self, name: str, setting: object) -> object:
        if not callable(setting):
            return setting
        wanted = signature(setting).parameters
        for parameter in wanted:
            if parameter not in self._defaults:
                raise InputError(
                    f"{self.source}: the function for {name} takes the construction's parameters by name, and "
                    f'{parameter!r} is none of them; an expression in n goes in quotes, as in "n**2"'
                )
        return setting(**{parameter: self.parameters[parameter] for parameter in wanted})


def _show(value: object) -> str:
    """Without addresses, so that a name is the same in every run."""
    text = getattr(value, "name", None) or getattr(value, "__name__", None) or repr(value)
    return type(value).__name__ if " at 0x" in str(text) else str(text)


def construction(
    *,
    alphabet: Setting[Iterable[str]],
    mask: Setting[Masking] = "causal",
    padding: Setting[str | int] = 0,
    loops: Setting[str | int | None] = None,
    bits: Setting[str | int | None] = None,
    grid: Setting[GridKind] = "fixed",
    readout_at: Setting[ReadoutAt] = "last",
    bos: Setting[str | None] = "$",
    eos: Setting[str | None] = None,
    pad: Setting[str | None] = "_",
    generates: Setting[Iterable[str]] = (),
    steps: Setting[str | int | None] = None,
    robust: Setting[bool] = True,
) -> Callable[[Callable[Concatenate[Builder, P], R]], Construction[P, R]]:
    """Declares `def f(m, parameter=default, ...)` to be a construction."""
    settings = {
        "alphabet": alphabet,
        "mask": mask,
        "padding": padding,
        "loops": loops,
        "bits": bits,
        "grid": grid,
        "readout_at": readout_at,
        "bos": bos,
        "eos": eos,
        "pad": pad,
        "generates": generates,
        "steps": steps,
        "robust": robust,
    }
    return lambda function: Construction(function, settings)
