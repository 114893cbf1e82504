"""One small construction for each gadget. The claims are about the named values, at every position."""

from ahat import Builder, Flag, Masking, Symbol, construction

over_ab = construction(alphabet="ab", mask=lambda mask: mask)


@over_ab
def layer_norm_hash(m: Builder, mask: Masking = "causal") -> Flag:
    """Normalising cancels the denominator that averaging leaves."""
    a_share, start_share = m.average((m.token == "a", m.is_start))
    a_count = m.ratio(a_share, start_share)
    return a_count > 1


@over_ab
def position(m: Builder, mask: Masking = "causal") -> Flag:
    index = m.position
    previous = m.at(index - 1, m.token)
    return previous == "a"


@construction(alphabet="ab", mask=lambda mask: mask, padding="n")
def length(m: Builder, mask: Masking = "causal") -> Flag:
    size = m.length
    final = m.at(size, m.token)
    return final == "a"


@over_ab
def counts(m: Builder, mask: Masking = "causal") -> Flag:
    count = m.total if mask == "none" else m.count
    a_count = count(m.token == "a")
    b_count = count(m.token == "b")
    mixture = 2 * a_count - b_count + 1
    return mixture > 0


@over_ab
def thresholds(m: Builder, mask: Masking = "causal") -> Flag:
    count = m.total if mask == "none" else m.count
    lead = count(m.token == "a") - count(m.token == "b")
    ahead, level, far_ahead = lead > 0, lead == 0, lead >= 3
    return (ahead & ~far_ahead) | level


@construction(alphabet="ab", mask="mixed")
def order(m: Builder) -> Flag:
    """The two counts have different scales, so they are compared as hashes."""
    a_count, b_total = m.count(m.token == "a"), m.total(m.token == "b")
    less, equal = a_count < b_total, a_count == b_total
    return less | equal


@over_ab
def connectives(m: Builder, mask: Masking = "causal") -> Flag:
    now = m.token == "a"
    before = m.at(m.position - 1, now)
    both, either, one_of = now & before, now | before, now ^ before
    return either.implies(both) & ~one_of


@over_ab
def table(m: Builder, mask: Masking = "causal") -> Symbol:
    previous = m.at(m.position - 1, m.token)
    change = m.table(lambda x, y: "same" if x == y else "up" if x < y else "down", previous, m.token)
    return change  # noqa: RET504


@over_ab
def select(m: Builder, mask: Masking = "causal") -> Flag:
    count = m.total if mask == "none" else m.count
    own_count = m.select(m.token == "a", count(m.token == "a"), count(m.token == "b"))
    return own_count > 1


@over_ab
def fetch(m: Builder, mask: Masking = "causal") -> Flag:
    count = m.total if mask == "none" else m.count
    a_count = count(m.token == "a")
    token, index = m.at(a_count, (m.token, m.position))
    return (token == "a") & (index == a_count)


@over_ab
def lookup(m: Builder, mask: Masking = "causal") -> Flag:
    """With k a's so far: is there a k-th b, where is it, and what stands before it?"""
    is_b = m.token == "b"
    a_count, b_count = m.count(m.token == "a"), m.count(is_b)
    previous = m.at(m.position - 1, m.token)
    found, place, before = m.lookup(
        (m.constant(True), m.position, previous), query=a_count, key=b_count, among=is_b, default=(False, 0, "none")
    )
    return found & (place > 1) & (before == "a")


@over_ab
def lookup_pair(m: Builder, mask: Masking = "causal") -> Flag:
    """Where were there one a and one b fewer than here?"""
    a_count, b_count = m.count(m.token == "a"), m.count(m.token == "b")
    place = m.lookup(m.position, query=(a_count - 1, b_count - 1), key=(a_count, b_count), default=-1)
    return place > 0


@over_ab
def first_and_last(m: Builder, mask: Masking = "causal") -> Flag:
    first_b = m.first(m.position, among=m.token == "b", default=0)
    last_b = m.last(m.position, among=m.token == "b", default=0)
    return first_b < last_b


@over_ab
def first_and_last_match(m: Builder, mask: Masking = "causal") -> Flag:
    """The b's that follow equally many a's are a run."""
    run = m.count(m.token == "a")
    run_start = m.first(m.position, key=run, among=m.token == "b", default=0)
    run_end = m.last(m.position, key=run, among=m.token == "b", default=0)
    return run_start < run_end


@over_ab
def quantifiers(m: Builder, mask: Masking = "causal") -> Flag:
    """The group is the positions with this one's token; the flag, that an a comes just before."""
    after_a = m.at(m.position - 1, m.token == "a")
    some = m.exists(after_a, key=m.token)
    every = m.forall(after_a, key=m.token)
    most = m.most(after_a, key=m.token)
    return some & most & ~every


@over_ab
def group_size(m: Builder, mask: Masking = "causal") -> Flag:
    run = m.count(m.token == "a")
    size = m.count(key=run, among=m.token == "b")
    return size > 1


@over_ab
def divide_by_constant(m: Builder, mask: Masking = "causal", divisor: int = 3) -> Flag:
    count = m.total if mask == "none" else m.count
    quotient, remainder = m.divmod(count(m.token == "a"), divisor)
    return quotient == remainder


@construction(alphabet="ab", mask="mixed")
def divide(m: Builder) -> Flag:
    divisor = m.total(m.token == "b") + 1
    quotient, remainder = m.divmod(m.count(m.token == "a"), divisor)
    return quotient == remainder


@construction(alphabet="ab", padding="2 * n")
def divide_on_padding(m: Builder) -> Flag:
    """In a causal model the divisor is final only after the input, so the table lies on the padding."""
    divisor = m.count(m.token == "b") + 1
    quotient, remainder = m.divmod(m.count(m.is_padding), divisor, among=m.is_padding)
    return quotient == remainder


@over_ab
def add(m: Builder, mask: Masking = "causal") -> Flag:
    first_a, first_b = (m.first(m.position, among=m.token == token, default=0) for token in "ab")
    total = m.add(first_a, first_b)
    return total == 3


@over_ab
def subtract(m: Builder, mask: Masking = "causal") -> Flag:
    last_a, last_b = (m.last(m.position, among=m.token == token, default=0) for token in "ab")
    difference = m.subtract(last_a, last_b)
    return difference > 1


@over_ab
def multiply(m: Builder, mask: Masking = "causal") -> Flag:
    count = m.total if mask == "none" else m.count
    a_count, b_count = count(m.token == "a"), count(m.token == "b")
    product = m.multiply(a_count, b_count)
    return product == 2


@over_ab
def any_sum(m: Builder, mask: Masking = "causal") -> Flag:
    """No two of these share a scale, and the result can be negative or beyond the last position."""
    last_b = m.last(m.position, among=m.token == "b", default=-2)
    count = m.total if mask == "none" else m.count
    mixture = count(m.token == "a") + m.position - 2 * last_b
    return mixture > 0


@over_ab
def prefix_sum(m: Builder, mask: Masking = "causal") -> Flag:
    weight = m.sum(m.case(m.token, {"a": 3}, default=-1))
    places = m.sum(m.position, among=m.token == "b")
    return places > weight


@over_ab
def largest_here(m: Builder, mask: Masking = "causal") -> Symbol:
    counts = {token: m.count(m.token == token) for token in "ab"}
    most, least = m.max(*counts.values()), m.min(*counts.values(), 3)
    leader = m.argmax(counts)
    return m.select(most > least, leader, "tie")


@over_ab
def largest_in_group(m: Builder, mask: Masking = "causal") -> Flag:
    depth = m.count(m.token == "a") - m.count(m.token == "b")
    deepest = m.max(depth, default=0)
    lowest = m.min(depth, among=m.token == "a", default=0)
    peak = m.argmax(depth)
    return (deepest > lowest) & (peak > 1)


@construction(alphabet="ab", mask="mixed")
def other_masks(m: Builder) -> Flag:
    before = m.last(m.position, key=m.token, mask="strict", default=0)
    after = m.first(m.position, key=m.token, mask="strict-future", default=0)
    next_b = m.first(m.position, among=m.token == "b", mask="future", default=0)
    final_b = m.last(m.position, among=m.token == "b", mask="future", default=0)
    return (before < after) & (next_b < final_b)


@construction(alphabet="ab", mask="mixed")
def smaller_depth(m: Builder) -> Flag:
    depth = m.count(m.token == "a") - m.count(m.token == "b")
    before = m.last(m.position, key=depth, order="<", mask="causal", default=0)
    after = m.first(m.position, key=depth, order="<", mask="future", default=0)
    return before < after


@construction(alphabet="ab", mask="mixed")
def ranks(m: Builder) -> Flag:
    """A key with few values is split into cases, and an index is counted in a histogram."""
    by_digit = m.total(key=m.case(m.token, {"a": 2, "b": 1}, default=0), order="<")
    by_count = m.total(key=m.count(m.token == "a"), order="<")
    return by_digit < by_count


@construction(alphabet="ab")
def scan(m: Builder) -> Flag:
    """How many earlier positions have seen fewer a's: no head of fixed width can tie on just those."""
    fewer = m.count(key=m.count(m.token == "a"), order="<")
    return fewer > 1


@construction(alphabet="ab")
def overwrite(m: Builder) -> Flag:
    """The registers hold the number of a's, then that of b's, and then nothing."""
    x, y = m.register(), m.register()
    m.overwrite([x, y], m.count(m.token == "a"))
    m.overwrite([x, y], m.count(m.token == "b"))
    b_count = m.ratio(x, y)
    m.clear(x, y)
    return b_count > 1


@construction(alphabet="ab", loops="n")
def state(m: Builder) -> Flag:
    """Each round adds one at every a, and moves the letters one place to the right."""
    counter, letter = m.state(0), m.state(m.token)
    with m.loop():
        counter.set(counter + 1, when=letter == "a")
        letter.set(m.at(m.position - 1, letter))
    return counter > 1
