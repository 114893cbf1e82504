"""Words with more a's than b's."""

from ahat import Builder, Flag, construction


@construction(alphabet="ab")
def majority(m: Builder) -> Flag:
    return m.count(m.token == "a") > m.count(m.token == "b")
