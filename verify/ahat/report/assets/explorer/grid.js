// The stream as a table of values by positions. Only the columns in sight exist, so length costs nothing.

class Grid {
  constructor(run, pane) {
    Object.assign(this, { run, pane });
    this.title = h("div.line");
    this.table = h("table.grid");
    this.spacer = h("div", this.table);
    this.scroller = h("div.scroller", { onscroll: () => this.scrolled() }, this.spacer);
    this.element = h("div.pane", this.title, this.scroller);
    this.start = 0;
  }

  scrolled() {
    const start = clamp(Math.round(this.scroller.scrollLeft / this.pitch), 0, this.run.size - this.count);
    if (start !== this.start) for (const grid of view.grids) grid.moveTo(start, grid !== this);
  }

  moveTo(start, scroll) {
    this.start = start;
    this.draw();
    if (scroll) this.scroller.scrollLeft = this.start * this.pitch;
  }

  /** Scrolls so that a position is in sight. */
  reveal(i) {
    this.measure();
    const inside = this.start <= i && i < this.start + this.count;
    this.moveTo(inside ? this.start : i - (this.count >> 1), true);
  }

  measure() {
    const { run } = this;
    const chosen = view.pane === this.pane ? view.row : run.rowLike(view.run.rows[view.row]);
    // Two tables have room only for the rows that hold something.
    const filled = (r) => !view.comparing || run.rowColumn(r, view.stepOf(this.pane)) !== null;
    const wanted = (r) => (run.rows[r].detail <= view.detail && filled(r)) || r === chosen;
    this.rows = run.order.filter(wanted);
    const names = view.runs.flatMap((own) => own.rows.filter((row) => row.detail <= view.detail));
    const longest = Math.max(8, view.run.rows[view.row].name.length, ...names.map((row) => row.name.length));
    this.names = Math.min(longest * 7.9 + 18, 190);
    const room = this.scroller.clientWidth - this.names - 12;
    this.pitch = Math.floor(clamp(room / run.size, run.size > 999 ? 68 : 48, 112));
    this.count = clamp(Math.floor(room / this.pitch), 1, run.size);
  }

  draw() {
    const { run } = this;
    this.measure();
    this.start = clamp(this.start, 0, run.size - this.count);
    const indices = range(this.start, this.start + this.count);
    const s = view.stepOf(this.pane);
    this.spacer.style.width = `${this.scroller.clientWidth + (run.size - this.count) * this.pitch}px`;
    const height = (byId("panes").clientHeight / (view.comparing ? 2 : 1) - (view.comparing ? 56 : 26)) / (this.rows.length + 1);
    this.table.style.setProperty("--row", `${clamp(Math.floor(height) - 2, 19, 34)}px`);
    this.table.style.width = `${this.names + this.count * this.pitch + 4}px`;
    const corner = h("th.name", "position");
    corner.style.width = `${this.names}px`;
    const header = h(
      "thead",
      h("tr", corner, indices.map((i) => h("th", String(run.position(i))))),
      h("tr", h("th.name", "token"), this.tokens(indices)),
    );
    const sources = this.sources(indices);
    fill(this.table, header, h("tbody", this.rows.map((r) => this.line(r, s, indices, sources))));
    this.title.hidden = !view.comparing;
    fill(this.title, h("b", { tip: () => run.name }, run.name), outcome(run));
  }

  /** If a head wrote the chosen value, its winners are lit. */
  tokens(indices) {
    const { run } = this;
    const [s, [k]] = view.pane === this.pane ? [view.producer, view.heads] : [0, []];
    const winners = new Set(k === undefined ? [] : run.sources(s, k, view.index));
    const intended = run.intendedKeys(s, k, view.index);
    return indices.map((i) => {
      const states = {
        special: run.role(i) !== "input",
        winner: winners.has(i),
        intruder: winners.has(i) && intended && !intended.has(i),
        missed: !winners.has(i) && intended?.has(i),
      };
      return h("th.token", { states, tip: () => `${run.token(i)}\n${run.role(i)}` }, run.token(i));
    });
  }

  sources(indices) {
    if (view.pane !== this.pane) return new Set();
    const inSight = (i) => indices[0] <= i && i <= indices.at(-1);
    const direct = view.origins.flatMap((own) => own.indices.filter(inSight).flatMap((i) => own.rows.map((r) => `${r} ${i}`)));
    return new Set([...direct, ...view.ancestors.map(({ r, i }) => `${r} ${i}`)]);
  }

  line(r, s, indices, sources) {
    const { run, pane } = this;
    const row = run.rows[r];
    const other = view.comparing && view.runs[1 - pane];
    const [twin, twinStep] = other ? [other.rowLike(row), view.stepOf(1 - pane)] : [];
    const chosen = view.pane === pane && view.row === r;
    const cells = indices.map((i) => {
      const cell = run.cell(r, s, i);
      const against = twin !== undefined && i < other.size && other.cell(twin, twinStep, i).text;
      const states = {
        quiet: cell.quiet,
        changed: run.changed(r, s, i),
        wrong: run.mark(r, s, i),
        source: sources.has(`${r} ${i}`),
        differs: against && cell.text && against !== cell.text,
        selected: chosen && view.index === i,
      };
      const onclick = () => view.choose({ pane, step: s, row: r, index: i });
      const data = { row: row.name, position: run.position(i) };
      return h(`td.${row.kind}`, { states, data, onclick, tip: () => exactForm(run, r, s, i) }, cell.short);
    });
    const tip = () => [`${row.name}: ${KINDS[row.kind]}`, row.means && `means ${row.means}`, row.source].filter(Boolean).join("\n");
    const name = h("th.name", { tip, scope: "row" }, row.name);
    return h("tr", { states: { chosen, absent: run.rowColumn(r, s) === null } }, name, cells);
  }
}

const KINDS = { flag: "a flag", hash: "a hash", symbol: "a symbol", raw: "a number", output: "the model's output" };

/** A cell's hover text: its value, and exactly what its channels hold. */
function exactForm(run, r, s, i) {
  const row = run.rows[r];
  const { text } = run.cell(r, s, i);
  if (!text && row.kind === "output") return "";
  const lines = [text ? `${row.name} = ${text}` : `${row.name} holds nothing at this step`];
  if (run.changed(r, s, i) && run.cell(r, s - 1, i).text) lines.push(`was ${run.cell(r, s - 1, i).text}`);
  const mark = run.mark(r, s, i);
  if (mark) lines.push(`${mark.what}: expected ${mark.expected}, got ${mark.got}`);
  const channels = row.detail < 2 ? row.channels.slice(0, 12) : [];
  return [...lines, ...channels.map((name) => `  ${name}: ${run.channel(name, s, i).long}`)].join("\n");
}

/** A run's output, and whether the claim holds on this input. */
function outcome(run) {
  const output = `output ${shortened(run.output, 24)}`;
  if (!run.judged) return h("span.pill.tested", output);
  return run.violation ? h("span.pill.refuted", `${output} ✗`) : h("span.pill.proved", `${output} ✓`);
}
