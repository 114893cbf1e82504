// One model's run on the input. Steps, rows and positions are named by their indices; step 0 is the embedding.

const FAINTEST = 1e-3; // of the heaviest key's weight, for another to count as a source

/** Of [step, column] pairs in the order of the run, the last that is not after a step. */
const latest = (history, step) => history?.findLast(([written]) => written <= step);

class Run {
  constructor(data) {
    Object.assign(this, data);
    // A stretch is the steps between two ends of rounds. Its key sorts as the run goes, whatever the counts are.
    this.stretches = this.steps.map((step, s) => {
      const numbers = (this.layer(s)?.path ?? [0]).flatMap((part, depth) => [part, step.rounds[depth] ?? 0]);
      return numbers.map((number) => String(number).padStart(8)).join();
    });
    this.unpacked = [];
    this.parsed = [];
    this.rowHistory = this.rows.map(() => []);
    this.channelHistory = new Map();
    this.steps.forEach((step, s) => {
      for (const [row, column] of step.rows) this.rowHistory[row].push([s, column]);
      for (const [name, column] of step.channels) {
        if (!this.channelHistory.has(name)) this.channelHistory.set(name, []);
        this.channelHistory.get(name).push([s, column]);
      }
    });
    this.rowsByName = new Map(this.rows.map((row, r) => [`${row.kind} ${row.name}`, r]));
    this.intendedAt = new Map(this.intended.map(([s, head, i, keys]) => [`${s} ${head} ${i}`, new Set(keys)]));
    this.marksAt = Map.groupBy(this.wrong, (mark) => `${mark.row} ${mark.index}`);
    const arrival = (r) => this.rowHistory[r][0]?.[0] ?? this.steps.length;
    this.order = range(0, this.rows.length).sort((a, b) => arrival(a) - arrival(b));
    this.leastDetail = Math.min(2, ...this.rows.slice(0, -1).map((row) => row.detail));
  }

  /** A column is stored as pairs of a difference and how often it repeats. */
  column(id) {
    if (!this.unpacked[id]) {
      const pairs = this.columns[id];
      const cells = (this.unpacked[id] = []);
      for (let k = 0, value = 0; k < pairs.length; k += 2) {
        for (let count = pairs[k + 1]; count > 0; count--) cells.push((value += pairs[k]));
      }
    }
    return this.unpacked[id];
  }

  number(id) {
    return (this.parsed[id] ??= new Exact(this.numbers[id]));
  }

  numbersAt(columns, i) {
    return columns.map((id) => this.number(this.column(id)[i]));
  }

  position(i) {
    return i + this.first;
  }

  token(i) {
    return this.texts[this.column(this.tokens)[i]];
  }

  role(i) {
    const position = this.position(i);
    if (position === 0) return "start";
    if (position > this.last - this.generated) return "generated";
    return position <= this.n ? "input" : this.hasEnd && position === this.n + 1 ? "end" : "padding";
  }

  layer(s) {
    return this.sublayers[this.steps[s].place];
  }

  showRounds(loops) {
    return loops.map(({ name, rounds }) => counted(rounds, "round") + (this.loops.length > 1 ? ` of ${name}` : "")).join(", ");
  }

  stepName(s) {
    const { when, place } = this.steps[s];
    return place ? `${when && `${when}, `}${this.layer(s).name}` : "the embedding";
  }

  channel(name, s, i) {
    return this.number(this.column(latest(this.channelHistory.get(name), s)[1])[i]);
  }

  form(terms, s, i) {
    return preciseDot(
      terms.map(([, text]) => weight(text)),
      terms.map(([name]) => this.channel(name, s, i)),
    );
  }

  /** Null while the row holds nothing. */
  rowColumn(r, s) {
    return latest(this.rowHistory[r], s)?.[1] ?? null;
  }

  /** `text` is exact. `short` fits a cell. */
  cell(r, s, i) {
    const column = this.rowColumn(r, s);
    if (column === null) return { text: "", short: "", quiet: true };
    const { kind } = this.rows[r];
    const id = this.column(column)[i];
    if (kind === "raw") return { text: this.number(id).long, short: this.number(id).short, quiet: id === 0 };
    const text = this.texts[id];
    if (kind === "flag") return { text, short: { true: "●", false: "○" }[text] ?? text.split(" (")[0], quiet: text === "false" };
    if (kind === "hash" && text) return { text, short: text.includes("not") ? "no hash" : `⟨${text}⟩` };
    if (kind === "symbol" && text && !this.rows[r].labels.includes(text)) return { text, short: "mixed" };
    return { text, short: text || (kind === "output" ? "" : "·"), quiet: !text };
  }

  changed(r, s, i) {
    if (s === 0 || this.rowColumn(r, s) === this.rowColumn(r, s - 1)) return false;
    return this.cell(r, s, i).text !== this.cell(r, s - 1, i).text;
  }

  changedRows(s) {
    return this.steps[s].rows.map(([r]) => r).filter((r) => this.rowColumn(r, s) !== this.rowColumn(r, s - 1));
  }

  /** What was found wrong with a cell, if it has not been written since. */
  mark(r, s, i) {
    const since = latest(this.rowHistory[r], s)?.[0] ?? s;
    return this.marksAt.get(`${r} ${i}`)?.findLast((mark) => since <= mark.step && mark.step <= s);
  }

  /** The step that last wrote one of a row's channels. */
  producer(r, s) {
    const row = this.rows[r];
    if (row.kind === "output") return s;
    return Math.max(0, ...row.channels.map((name) => latest(this.channelHistory.get(name), s)[0]));
  }

  /** The rows that show some channels at a step, and whether any of the channels stands only for the token. */
  owners(channels, s) {
    const rows = new Set();
    let token = false;
    for (const name of channels) {
      const embedded = this.channelHistory.get(name).length === 1 && !this.positional.includes(name);
      const cost = (r) => [this.rowColumn(r, s) === null, this.rows[r].channels.some((x) => !channels.includes(x)), this.rows[r].detail];
      const holders = range(0, this.rows.length - 1).filter((r) => this.rows[r].channels.includes(name));
      const best = holders.sort((a, b) => cost(a).join().localeCompare(cost(b).join()))[0];
      if (embedded && this.leastDetail < 2) token = true;
      else if (best !== undefined) rows.add(best);
    }
    return { rows: [...rows], token };
  }

  /** The heads of a step that write a row. */
  writers(r, s) {
    const writes = ([name]) => this.rows[r].channels.includes(name);
    return range(0, this.layer(s)?.heads.length ?? 0).filter((k) => this.layer(s).heads[k].feeds.some(writes));
  }

  /** What a step read to write a row at i: groups of rows, each at some positions, as they were at step `at`. */
  origins(r, s, i) {
    const row = this.rows[r];
    if (row.kind === "output") return [{ role: "reads", at: s, indices: [i], ...this.owners(row.channels, s) }];
    if (s === 0) return [];
    const layer = this.layer(s);
    const behind = (feeds) => feeds.filter(([name]) => row.channels.includes(name)).flatMap(([, sources]) => sources);
    const group = (role, channels, indices) => ({ role, at: s - 1, indices, ...this.owners(channels, s - 1) });
    const groups = [group("reads", behind(layer.feeds), [i])];
    for (const k of this.writers(r, s)) {
      const [head, winners] = [layer.heads[k], this.sources(s, k, i)];
      groups.push(group("query", head.query.flat(), [i]), group("key", head.key.flat(), winners));
      groups.push(group("value", behind(head.feeds), winners));
    }
    // A value may be spread over channels that earlier steps wrote, and a step adds to what is there.
    const written = this.steps[s].channels.map(([name]) => name);
    const kept = row.channels.filter((name) => !written.includes(name) || this.channel(name, s - 1, i).value !== 0);
    groups.push(group("adds to", kept, [i]));
    return groups.filter(({ rows, token, indices }) => (rows.length || token) && indices.length);
  }

  /** The named values that reach some origins through values inside gadgets, as far as a short search finds them. */
  ancestors(origins) {
    const cells = (groups) => groups.flatMap(({ rows, at, indices }) => indices.slice(0, 8).flatMap((i) => rows.map((r) => ({ r, s: at, i }))));
    const hidden = ({ r }) => this.rows[r].detail > this.leastDetail;
    const key = ({ r, s, i }) => `${r} ${this.producer(r, s)} ${i}`;
    const direct = cells(origins);
    const [met, pending, found] = [new Set(direct.map(key)), direct.filter(hidden), []];
    for (let k = 0; k < Math.min(pending.length, 200); k++) {
      const { r, s, i } = pending[k];
      for (const cell of cells(this.origins(r, this.producer(r, s), i))) {
        if (!met.has(key(cell))) (hidden(cell) ? pending : found).push(cell);
        met.add(key(cell));
      }
    }
    return found;
  }

  /** The visible keys whose score is exactly the best. */
  tied(s, k, i) {
    const { order, start, stop } = this.steps[s].heads[k];
    return this.column(order).slice(this.column(start)[i], this.column(stop)[i]);
  }

  winners(s, k, i) {
    const tied = this.tied(s, k, i);
    return { average: tied, leftmost: tied.slice(0, 1), rightmost: tied.slice(-1) }[this.layer(s).heads[k].ties];
  }

  visible(s, k, i) {
    const [first, last] = this.layer(s).heads[k].sees;
    return [first === null ? 0 : Math.max(i + first, 0), last === null ? this.size : Math.min(i + last + 1, this.size)];
  }

  /** In fixed point, and rounded as the model rounds it. */
  score(query, key) {
    return onGrid(fixedDot(query, key), this.grid);
  }

  /** For a softmax head, each visible key's weight; null for a hard one. */
  shares(s, k, i) {
    const { sharpness } = this.layer(s).heads[k];
    if (!sharpness) return null;
    const [{ query, key }, factor, [top]] = [this.steps[s].heads[k], weight(sharpness).value, this.tied(s, k, i)];
    if (top === undefined) return new Map();
    const [q, best] = [this.numbersAt(query, i), this.numbersAt(key, top)];
    const [rough, exact] = [floatDot(q, best), this.score(q, best)];
    const share = (j) => {
      const own = this.numbersAt(key, j);
      // At a low temperature, the errors of floats would show in the weights.
      const size = magnitude(q, best) + magnitude(q, own);
      const error = size * 1e-15 + (this.grid ? 2 ** (1 - this.grid.bits) * (this.grid.floating ? size : 1) : 0);
      let behind = rough - floatDot(q, own);
      if (!(error * factor < 1e-6 || (behind - error) * factor > 800)) behind = fromFixed(exact - this.score(q, own));
      return behind > RESOLUTION * size ? Math.exp(-behind * factor) : 1;
    };
    const shares = range(...this.visible(s, k, i)).map((j) => [j, share(j)]);
    const total = shares.reduce((sum, [, x]) => sum + x, 0);
    return new Map(shares.map(([j, x]) => [j, x / total]));
  }

  /** The keys that a head's result comes from: its winners, or under softmax all that count, the heaviest first. */
  sources(s, k, i) {
    const shares = this.shares(s, k, i);
    if (!shares) return this.winners(s, k, i);
    const ranked = [...shares.keys()].sort((a, b) => shares.get(b) - shares.get(a));
    return ranked.filter((j) => shares.get(j) >= FAINTEST * shares.get(ranked[0]));
  }

  intendedKeys(s, k, i) {
    return this.intendedAt.get(`${s} ${k} ${i}`);
  }

  rowLike(row) {
    return this.rowsByName.get(`${row.kind} ${row.name}`);
  }

  /** This run's step that answers to a step of another: the same sublayer in those rounds, or the nearest earlier one. */
  stepLike(other, s) {
    if (s === other.steps.length - 1) return this.steps.length - 1;
    const stretch = other.stretches[s];
    const within = range(1, this.steps.length).filter((t) => this.stretches[t] === stretch);
    if (other.stretches[s + 1] !== stretch && within.length && s) return within.at(-1);
    for (let own = s; own > 0 && other.stretches[own] === stretch; own--) {
      const same = within.find((t) => this.layer(t).name === other.layer(own).name);
      if (same !== undefined) return same;
    }
    return Math.max(this.stretches.findLastIndex((own) => own < stretch), 0);
  }
}
