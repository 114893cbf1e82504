"""Chain of thought, after Merrill and Sabharwal, "The Expressive Power of Transformers with Chain of Thought" (2024):
decoders that simulate a finite automaton and a Turing machine, one step for each token.

The plan is the paper's, as summaries give it. The offsets, the end test and the gadgets are this project's.
"""

from ahat import Automaton, Builder, Symbol, construction
from ahat_models.machines import ADD_ONE, BLANK, Machine

END = "#"
ODD_ONES = Automaton(("0", "1"), ((0, 1), (1, 0)), frozenset({1}), 0)


def state_tokens(automaton: Automaton) -> list[str]:
    return [f"q{state}" for state in range(len(automaton.transitions))]


@construction(
    alphabet=lambda automaton: automaton.alphabet, eos=END, generates=state_tokens, steps=lambda budget: budget
)
def automaton_decoder(m: Builder, automaton: Automaton = ODD_ONES, budget: str = "n") -> Symbol:
    """Writes the state after each letter, and then the verdict. The end token stands for the first state."""
    names = state_tokens(automaton)

    def following(token: str, letter: str) -> str:
        state = names.index(token) if token in names else automaton.start
        if letter in automaton.alphabet:
            return names[automaton.transitions[state][automaton.alphabet.index(letter)]]
        return str(int(state in automaton.accepting))

    step = m.count(m.token.isin([END, *names]))
    letter = m.at(step, m.token)
    return m.table(following, m.token, letter, labels=[*names, "0", "1"])


@construction(
    alphabet=lambda machine: machine.alphabet,
    eos=END,
    generates=lambda machine: machine.actions,
    steps=lambda machine: machine.time,
)
def turing_decoder(m: Builder, machine: Machine = ADD_ONE) -> Symbol:
    """Each token is one action: the new state, the symbol written and the move. The tape is never stored."""
    actions = machine.actions

    def moves(by: int) -> list[str]:
        return [name for name, action in actions.items() if action.move == by]

    def following(token: str, symbol: str) -> str:
        state = actions[token].state if token in actions else machine.start
        action = machine.rules.get((state, symbol))
        return str(int(state in machine.accepting)) if action is None else str(action)

    _right, _left = m.token.isin(moves(1)), m.token.isin(moves(-1))
    head = 1 + m.count(_right) - m.count(_left)
    cell = m.select(_right, head - 1, m.select(_left, head + 1, head))  # where this token wrote
    _wrote = m.table(lambda token: actions[token].symbol if token in actions else "", m.token)
    latest = m.last(_wrote, query=head, key=cell, among=m.is_generated, default="")
    _letter = m.table(lambda token: token if token in machine.alphabet else BLANK, m.token)
    given = m.lookup(_letter, query=head, among=m.is_input, default=BLANK)
    symbol = m.table(lambda written, letter: written or letter, latest, given)
    return m.table(following, m.token, symbol, labels=[*actions, "0", "1"])
