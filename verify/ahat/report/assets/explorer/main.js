// What is chosen: a pane (the model, or the one beside it), and in its run a step, a row and a position.

const view = {
  get run() {
    return this.runs[this.pane];
  },

  load(data) {
    const runs = data.runs.map((own) => new Run(own));
    const comparable = runs.length > 1 && runs.every((run) => run.size);
    Object.assign(this, { data, runs, pane: 0, trail: [], comparing: comparable && Boolean(this.comparing) });
    this.grids = runs.map((run, pane) => new Grid(run, pane));
    drawHeading(data, runs[0]);
    drawFinding(data, runs);
    drawControls(data);
    byId("timeline").hidden = document.querySelector("main").hidden = !runs[0].size;
    if (!runs[0].size) return;
    this.detail = Math.max(this.detail ?? 0, runs[0].leastDetail);
    byId("detail").value = this.detail;
    byId("detail").hidden = runs[0].leastDetail === 2;
    byId("compare-label").hidden = !comparable;
    if (comparable) fill(byId("compare-label").lastElementChild, "Beside ", besideName(data, runs));
    fill(byId("panes"), this.grids.map((grid) => grid.element));
    this.choose(placeOf(runs[0], runs[0].wrong[0]));
  },

  stepOf(pane) {
    return pane === this.pane ? this.step : this.runs[pane].stepLike(this.run, this.step);
  },

  choose(change) {
    Object.assign(this, change);
    const { run, row } = this;
    this.step = clamp(this.step, 0, run.steps.length - 1);
    this.index = clamp(this.index, 0, run.size - 1);
    this.producer = run.producer(row, this.step);
    // A head that attends wrongly is shown even if what it wrote is not the chosen value.
    const blamed = run.wrong.filter((mark) => mark.step === this.producer && mark.row === row && mark.head !== null);
    const writers = run.rows[row].kind === "output" ? [] : run.writers(row, this.producer);
    this.heads = [...new Set([...blamed.map((mark) => mark.head), ...writers])];
    this.origins = run.origins(row, this.producer, this.index);
    this.ancestors = run.ancestors(this.origins);
    this.draw();
  },

  /** Goes to the step at which a cell got its value, and remembers the way back. */
  follow(row, s, index) {
    this.trail.push({ pane: this.pane, step: this.step, row: this.row, index: this.index });
    const arrived = latest(this.run.rowHistory[row], s)?.[0] ?? s;
    const step = this.run.producer(row, s);
    this.choose({ row, index, step: this.run.rowColumn(row, step) === null ? arrived : step });
  },

  back() {
    const place = this.trail.pop();
    this.choose({ ...place, comparing: this.comparing || place.pane > 0 });
  },

  compare(comparing) {
    const [own, step] = [this.runs[0], this.stepOf(0)];
    this.choose({ comparing, pane: 0, step, row: own.rowLike(this.run.rows[this.row]) ?? own.rows.length - 1 });
  },

  draw() {
    byId("tip").hidden = true;
    byId("compare").checked = this.comparing;
    byId("legend-differs").hidden = !this.comparing;
    Object.assign(byId("index"), { min: this.run.first, max: this.run.last, value: this.run.position(this.index) });
    drawTimeline();
    for (const grid of this.grids) grid.element.hidden = grid.pane > 0 && !this.comparing;
    for (const grid of this.grids) if (!grid.element.hidden) grid.reveal(this.index);
    drawInspector();
    document.querySelector("td.selected")?.scrollIntoView({ block: "nearest", container: "nearest" });
  },
};

/** Where a wrong value is; with none, the output. */
function placeOf(run, mark) {
  const [last, output] = [run.steps.length - 1, run.rows.length - 1];
  const read = run.column(run.rowColumn(output, last)).findLastIndex(Boolean);
  const step = mark?.step ?? last;
  const row = mark?.row ?? (mark && run.order.find((r) => run.steps[step].rows.some(([own]) => own === r))) ?? output;
  return { pane: 0, step, row, index: mark?.index ?? (read < 0 ? run.size - 1 : read) };
}

function besideName(data, runs) {
  const other = runs[1].loops.filter(({ rounds }, k) => rounds !== runs[0].loops[k]?.rounds);
  if (runs[0].name === runs[1].name && runs[0].numerics !== runs[1].numerics) return runs[1].numerics ? "the model as it was given" : "the exact model";
  if (runs[0].name === runs[1].name) return `the model's own ${runs[1].showRounds(other) || "padding"}`;
  return [data.repair && runs[1].judged && !runs[1].violation ? "the repaired " : "", code(runs[1].name)];
}

function drawHeading(data, run) {
  const verdict = !data.admitted
    ? h("span.pill.vacuous", "outside the claim's assumptions")
    : run.judged && (run.violation ? h("span.pill.refuted", "refuted") : h("span.pill.tested", "holds on this input"));
  const facts = [
    ["Model", run.name],
    ["Alphabet", data.alphabet.join(" ")],
    ["Input", shortened(data.input, 2000) || "the empty word"],
    ["Size", `n = ${run.n}; ${counted(run.size, "position")}, ${run.padding} of them padding${run.generated ? ` and ${run.generated} generated` : ""}; ${run.showRounds(run.loops) || "no loop"}`],
    ...data.assumptions.map((text) => ["Assuming", text]),
    ["Conventions", run.conventions.join("; ")],
    ...(data.replay ? [["Replay", data.replay]] : []),
  ];
  const table = h("table.list", facts.map(([name, text]) => h("tr", h("th", name), h("td", code(text)))));
  fill(
    byId("heading"),
    h(
      "div.line",
      h("h1", data.title),
      verdict,
      data.cite && h("span.soft", data.cite),
      h("span.grow"),
      h("details", { id: "about" }, h("summary", data.replay ? "Conventions and replay" : "Conventions"), h("div.card", table)),
    ),
    h(
      "div.claim",
      data.statement !== null && ["Model ", code(run.name), "Claim ", code(data.statement)],
      "Input ",
      data.input ? code(shortened(data.input, 120)) : "the empty word",
    ),
  );
}

function drawFinding(data, runs) {
  const [run, beside] = runs;
  const [first, violation] = [run.wrong[0], run.violation];
  const contrast = (mark) => [": expected ", h("code.expected", shortened(mark.expected, 200)), ", got ", h("code.got", shortened(mark.got, 200))];
  const where = (mark) => {
    if (mark.index === null || mark.row === run.rows.length - 1) return null;
    return [` at position ${run.position(mark.index)} (`, code(run.token(mark.index)), ")", mark.when];
  };
  const go = (mark, text, id) => (run.size ? h("button.link", { id, onclick: () => view.choose(placeOf(run, mark)) }, h("b", text)) : h("b", text));
  const output = (own) => code(shortened(own.output, 120));
  const what = (mark) => (mark.row === run.rows.length - 1 ? mark.what : code(mark.what));
  const later = violation && JSON.stringify(violation) !== JSON.stringify(first);
  const judged = (own) => (own.judged && data.admitted ? (own.violation ? ", and fails the claim too" : ", and meets the claim") : "");
  const more = [
    later && [go(violation, "And so", "to-violation"), " ", what(violation), where(violation), contrast(violation), ". "],
    first && !violation && ["The output is ", output(run), run.judged ? ", and the claim holds here. " : ". "],
    beside && ["On this input ", besideName(data, runs), runs[0].name === beside.name ? " would give " : " gives ", output(beside), judged(beside), ". "],
    run.notes.map((note) => `${note} `),
  ];
  const headline = first
    ? [go(first, "First wrong value:", "to-first"), " ", what(first), where(first), contrast(first)]
    : [h("b", "Output "), output(run), run.expected !== null && ", as expected", !run.size && ". The sequence is empty."];
  byId("finding").className = first ? "wrong" : run.judged && data.admitted ? "right" : "neutral";
  fill(byId("finding"), h("div", headline), h("div.more", more));
}

const move = (steps) => view.choose({ step: view.step + steps });
byId("slider").oninput = (event) => view.choose({ step: Number(event.target.value) });
byId("earlier").onclick = () => move(-1);
byId("later").onclick = () => move(1);
byId("detail").onchange = (event) => view.choose({ detail: Number(event.target.value) });
byId("compare").onchange = (event) => view.compare(event.target.checked);
byId("index").onchange = (event) => view.choose({ index: Math.round(Number(event.target.value)) - view.run.first });
addEventListener("resize", () => view.run.size && view.draw());
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey || !view.run.size) return;
  const { rows } = view.grids[view.pane];
  const shift = (by) => view.choose({ row: rows[clamp(rows.indexOf(view.row) + by, 0, rows.length - 1)] });
  const action = {
    ArrowLeft: () => view.choose({ index: view.index - 1 }),
    ArrowRight: () => view.choose({ index: view.index + 1 }),
    ArrowUp: () => shift(-1),
    ArrowDown: () => shift(1),
    "[": () => move(-1),
    "]": () => move(1),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

view.load(JSON.parse(byId("data").textContent));
