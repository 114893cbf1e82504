// The chosen value: the author's line, where it came from, the norm of what was read, and its earlier writes.

const MOST_ORIGINS = 6; // positions that are linked for one of a value's sources
const MOST_WRITES = 12;

function drawInspector() {
  const { run, row: r, step: s, index: i, producer } = view;
  const row = run.rows[r];
  const { text } = run.cell(r, s, i);
  const mark = run.mark(r, s, i);
  const unread = row.kind === "output" && run.rowColumn(r, s) !== null;
  const absent = unread ? "is not read out" : "holds nothing at this step";
  const written = row.kind !== "output" && producer > 0;
  const sources = new Set(row.kind === "output" ? [] : [row.source, run.layer(producer)?.source].filter(Boolean));
  const lines = new Map(Object.entries(view.data.sources));
  fill(
    byId("inspector"),
    h(
      "div.line",
      h("h2.grow", h("b", code(row.name)), ` at ${run.position(i)} `, text ? ["is ", h(mark ? "code.got" : "code", text)] : absent),
      view.trail.length > 0 && h("button.button", { id: "back", onclick: () => view.back() }, "← Back"),
    ),
    mark && mark.head === null && h("p", "Expected ", h("code.expected", mark.expected)),
    row.means && h("p.soft", "Meant to be ", code(row.means)),
    [...sources].map((source) => h("div.code", lines.has(source) && code(lines.get(source)), h("small", source))),
    written && producer !== s && h("p.soft", "Written in ", h("button.link", { onclick: () => view.follow(r, producer, i) }, run.stepName(producer))),
    view.heads.map((k) => headPanel(run, producer, k, i)),
    row.kind === "output" && readoutPanel(run, row, s, i),
    originsPanel(run, view.origins),
    written && normPanel(run, producer, i),
    historyPanel(run, r, i),
  );
}

function chip(run, r, s, i, label) {
  const states = { wrong: run.mark(r, s, i) };
  const data = { row: run.rows[r].name, position: run.position(i) };
  const options = { states, data, onclick: () => view.follow(r, s, i), tip: () => exactForm(run, r, s, i) };
  return h("button.chip", options, label, h("b", shortened(run.cell(r, s, i).short || "0", 18)));
}

function originsPanel(run, origins) {
  const group = ({ role, at, rows, token, indices }) => {
    const where = (i) => (role === "key" || role === "value" ? `@${run.position(i)}` : "");
    const chips = indices.slice(0, MOST_ORIGINS).map((i) => [
      token && h("span.chip", `token${where(i)}`, h("b", run.token(i))),
      rows.map((r) => chip(run, r, at, i, run.rows[r].name + where(i))),
    ]);
    const rest = indices.length > MOST_ORIGINS && h("span.soft", `and at ${counted(indices.length - MOST_ORIGINS, "more position")}`);
    return [h("span.soft", role), h("div", chips, rest)];
  };
  const where = (i) => (i === view.index ? "" : `@${run.position(i)}`);
  const named = view.ancestors.slice(0, 24).map(({ r, s, i }) => chip(run, r, s, i, run.rows[r].name + where(i)));
  const through = named.length > 0 && [h("span.soft", "named"), h("div", { id: "ancestors" }, named)];
  const nothing = h("p.soft", view.producer ? "Constants alone." : "The embedding of the token and its position.");
  return h("section", { id: "origins" }, h("h3", "Comes from"), origins.length ? h("div.origin", through, origins.map(group)) : nothing);
}

function readoutPanel(run, row, s, i) {
  const line = (label, k) => h("tr", h("td", code(label)), h("td", code(decimal(run.form(row.forms[k], s, i), 8))));
  return h("section", h("h3", "Labels"), h("table.list", h("tr", h("th", "label"), h("th", "score")), row.labels.map(line)));
}

/** For each normalised group: its length here and elsewhere, and the entries that make the difference. */
function normPanel(run, s, i) {
  const layer = run.layer(s);
  const forms = new Map(layer.read);
  const group = (names, g) => {
    const squares = run.column(run.steps[s].squares[g]);
    const tally = [...Map.groupBy(squares.keys(), (j) => squares[j])].sort((a, b) => b[1].length - a[1].length);
    const other = tally.find(([id]) => id !== squares[i]);
    const here = run.number(squares[i]);
    const entries = names.map((name) => [i, other?.[1][0] ?? i].map((j) => run.form(forms.get(name), s - 1, j)));
    const excess = entries.map(([x, y]) => Math.abs(x * x - y * y));
    const line = (name, k) => {
      const states = { odd: other && excess[k] > 0 && excess[k] === Math.max(...excess) };
      return h("tr", { states }, h("td", code(name)), entries[k].slice(0, other ? 2 : 1).map((x) => h("td", code(decimal(x, 6)))));
    };
    const elsewhere = other
      ? `. It takes ${counted(tally.length, "value")} over the positions; at ${run.position(other[1][0])} the square is ${shortened(run.number(other[0]).long, 60)}.`
      : ", as at every position.";
    const titles = ["entry", "here", other && `at ${run.position(other[1][0])}`].filter(Boolean);
    return h(
      "details",
      h("summary", { tip: () => `squared: ${here.long}` }, "Norm ", h("b", decimal(Math.sqrt(here.value), 6)), `, squared ${shortened(here.exact, 40)}`, elsewhere),
      h("table.list", h("tr", titles.map((title) => h("th", title))), names.map(line)),
    );
  };
  const groups = layer.groups.length ? layer.groups.map(group) : h("p.soft", "It is not normalised.");
  return h("section", { id: "norm" }, h("h3", "The read of ", code(layer.name)), groups);
}

function historyPanel(run, r, i) {
  const steps = run.rowHistory[r].map(([s]) => s).filter((s) => run.changed(r, s, i));
  if (steps.length < 2) return null;
  const start = clamp(steps.findLastIndex((s) => s <= view.step) - MOST_WRITES / 2, 0, Math.max(steps.length - MOST_WRITES, 0));
  const line = (s) =>
    h("tr", h("td", h("button.link", { onclick: () => view.follow(r, s, i) }, run.stepName(s))), h("td", code(run.cell(r, s, i).short || "cleared")));
  return h("section", { id: "writes" }, h("h3", counted(steps.length, "change"), " at this position"), h("table.list", steps.slice(start, start + MOST_WRITES).map(line)));
}
