// A head at the chosen position: its pattern, every key's score, the exact ties and the gap to the runner-up.

const PATTERN = 144; // pixels on a side
const SHADES = 16; // of a softmax head's weights
const ALL_KEYS = 64; // of a longer sequence, only the keys that matter most are listed

/** The visible keys that do not tie for the best score, the highest first, and how far the first is behind. */
function runnersUp(run, s, k, i, tied) {
  const { query, key } = run.steps[s].heads[k];
  const q = run.numbersAt(query, i);
  const losers = range(...run.visible(s, k, i)).filter((j) => !tied.has(j));
  if (!losers.length) return { ranked: [] };
  const rough = losers.map((j) => ({ j, key: run.numbersAt(key, j) }));
  for (const own of rough) own.score = floatDot(q, own.key);
  rough.sort((a, b) => b.score - a.score);
  // Floats cannot order keys that are as close as the hashes of large numbers are.
  const slack = 1e-13 * magnitude(q, rough[0].key);
  const close = rough.filter((own, rank) => rank < ALL_KEYS || !(own.score < rough[0].score - slack));
  for (const own of close) own.fixed = run.score(q, own.key);
  close.sort((a, b) => Number(b.fixed > a.fixed) - Number(b.fixed < a.fixed));
  const best = run.numbersAt(key, tied.values().next().value);
  const gap = fromFixed(run.score(q, best) - close[0].fixed);
  return { ranked: close.map(({ j }) => j), gap, floor: RESOLUTION * magnitude(q, best) };
}

function headPanel(run, s, k, i) {
  const head = run.layer(s).heads[k];
  const [tied, winners] = [new Set(run.tied(s, k, i)), new Set(run.winners(s, k, i))];
  const intended = run.intendedKeys(s, k, i);
  const { ranked, gap, floor } = runnersUp(run, s, k, i, tied);
  const set = (keys) => `{${[...keys].slice(0, 10).map((j) => run.position(j)).join(", ")}${keys.size > 10 ? ", …" : ""}}`;
  const misplaced = intended ? [...winners, ...intended].filter((j) => winners.has(j) !== intended.has(j)) : [];
  const rule = { average: "they are averaged", leftmost: "the leftmost wins", rightmost: "the rightmost wins" };
  const shares = run.shares(s, k, i);
  const leak = shares && [...shares].reduce((sum, [j, x]) => sum + (tied.has(j) ? 0 : x), 0);
  const settings = [
    `Mask: ${head.mask}`,
    head.window && `window ${head.window}`,
    head.rotary.length > 0 && `rotary angles ${head.rotary.join(", ")}`,
    run.grid && `scores rounded to ${run.grid.bits} ${run.grid.floating ? "significant bits" : "bits after the point"}`,
  ];
  const summary = [
    shares && h("p.softmax", `Softmax at temperature ${head.temperature}. The keys without the best score weigh `, h("b", decimal(leak, 4)), "."),
    h("p.winners", shares ? "Would win if hard " : "Winners ", h(misplaced.length ? "code.got" : "code", set(winners))),
    intended && h("p.intended", "Intended ", h("code.expected", set(intended))),
    h("p.ties", tied.size > 1 ? [h("b", `${counted(tied.size, "key")} tie exactly`), `; ${shares ? "they weigh the same" : rule[head.ties]}.`] : tied.size ? "No tie." : "The head sees nothing."),
    ranked.length > 0 &&
      h("p.gap", "Gap ", h("b", gap > floor ? decimal(gap, 4) : `below ${decimal(floor, 1)}`), ` to the runner-up, at ${run.position(ranked[0])}.`),
    !ranked.length && tied.size > 0 && h("p.gap", "No runner-up."),
    h("p.soft.settings", settings.filter(Boolean).join("; ")),
  ];
  const ends = [...tied].slice(0, 8).concat([...tied].slice(-2));
  const listed = run.size <= ALL_KEYS ? range(0, run.size) : [...misplaced.slice(0, 8), ...ends, ...ranked.slice(0, 8), i];
  const keys = [...new Set(listed)].sort((a, b) => a - b);
  const table = h("div.scroll");
  const show = (own) => fill(table, keyTable(run, s, k, i, own, { tied, winners, intended, shares }));
  const more = (event) => show([...new Set([...keys, ...windowAround(run, Number(event.target.value) - run.first)])].sort((a, b) => a - b));
  show(keys);
  return h(
    "section.attention",
    h("h3", "Head ", code(head.name)),
    h("div.head", pattern(run, s, k, i), h("div.summary", summary)),
    table,
    keys.length < run.size &&
      h("p.soft", h("label", `Of ${counted(run.size, "key")}, also list those near `, h("input.near", { type: "number", min: run.first, max: run.last, oninput: more }))),
  );
}

const windowAround = (run, j) => range(Math.max(Math.round(j) - 3, 0), Math.min(Math.round(j) + 4, run.size));

function keyTable(run, s, k, i, keys, { tied, winners, intended, shares }) {
  const [head, columns] = [run.layer(s).heads[k], run.steps[s].heads[k]];
  const [from, to] = run.visible(s, k, i);
  const q = run.numbersAt(columns.query, i);
  const best = tied.size ? run.numbersAt(columns.key, tied.values().next().value) : null;
  const sources = head.feeds.filter(([name]) => view.run.rows[view.row].channels.includes(name));
  const values = run.owners(sources.flatMap(([, channels]) => channels), s - 1).rows.slice(0, 2);
  const named = (channels) => {
    const { rows, token } = run.owners(channels, s - 1);
    return [...rows.map((r) => run.rows[r].name), ...(token ? ["token"] : [])].join(", ") || "constant";
  };
  const terms = (key) =>
    q.map((x, d) => `${named(head.query[d])} × ${named(head.key[d])}: (${x.exact})·(${key[d].exact}) ≈ ${decimal(x.value * key[d].value, 6)}`);
  const line = (j) => {
    const key = run.numbersAt(columns.key, j);
    const masked = j < from || j >= to;
    const misplaced = intended && winners.has(j) !== intended.has(j);
    const verdict = masked ? "masked" : winners.has(j) ? (tied.size > 1 ? "wins, tied" : "wins") : tied.has(j) ? "tied" : "";
    const behind = masked || tied.has(j) ? null : fromFixed(run.score(q, best) - run.score(q, key));
    const tip = () => [...terms(key), ...(behind === null ? [] : [`behind the best by ${decimal(behind, 6)}`])].join("\n");
    // A loser must not look as if it had the best score.
    const shown = (own) => decimal(run.grid ? fromFixed(run.score(q, own)) : preciseDot(q, own), 5);
    const score = shown(key);
    const close = behind !== null && score === shown(best);
    return h(
      "tr",
      { states: { masked, misplaced, wins: winners.has(j) }, data: { key: run.position(j) } },
      h("td", String(run.position(j))),
      h("td", run.token(j)),
      h("td.score", { tip }, close ? `best − ${decimal(Math.abs(behind), 3)}` : score),
      values.map((r) => h("td", h("button.link", { onclick: () => view.follow(r, s - 1, j), tip: () => exactForm(run, r, s - 1, j) }, run.cell(r, s - 1, j).short))),
      shares && !masked ? h("td.weight", decimal(shares.get(j), 4)) : h("td", verdict),
      intended && h("td", intended.has(j) ? "yes" : misplaced ? "no" : ""),
    );
  };
  const titles = ["key", "token", "score", ...values.map((r) => run.rows[r].name), shares ? "weight" : "actual", intended && "intended"];
  return h("table.list.keys", h("thead", h("tr", titles.filter(Boolean).map((title) => h("th", title)))), h("tbody", keys.map(line)));
}

/** Queries by keys. A long sequence is drawn from evenly spaced queries, with each winner at least a pixel wide. */
function pattern(run, s, k, chosen) {
  const lines = Math.min(run.size, PATTERN);
  const [pitch, height] = [PATTERN / run.size, PATTERN / lines];
  const gap = pitch >= 6 ? 1 : 0;
  const indexAt = (y) => clamp(Math.floor(y / pitch), 0, run.size - 1);
  const canvas = h("canvas", { onclick: (event) => view.choose({ index: indexAt(event.offsetY) }) });
  canvas.style.width = canvas.style.height = `${PATTERN}px`;
  const context = pen(canvas, PATTERN, PATTERN);
  const paint = (style, keys, line) => {
    context.fillStyle = style;
    for (const x of new Set(keys.map((j) => (pitch < 1 ? Math.floor(j * pitch) : j * pitch)))) {
      context.fillRect(x, line * height, Math.max(pitch - gap, 1), height - gap);
    }
  };
  const [wash, accent, bad] = ["#eceff4", colour("accent"), colour("bad")];
  for (const line of range(0, lines)) {
    const i = Math.floor((line * run.size) / lines);
    const [from, to] = run.visible(s, k, i);
    const [winners, intended] = [run.winners(s, k, i), run.intendedKeys(s, k, i)];
    context.fillStyle = wash;
    if (gap) paint(wash, range(from, to), line);
    else context.fillRect(from * pitch, line * height, (to - from) * pitch, height);
    paint("#8fd1a8", [...(intended ?? [])], line);
    const shares = run.shares(s, k, i);
    if (shares) {
      const heaviest = shares.get(winners[0]);
      for (const [shade, keys] of Map.groupBy(shares.keys(), (j) => Math.ceil((SHADES * shares.get(j)) / heaviest - 0.1))) {
        context.globalAlpha = clamp(shade / SHADES, 0, 1);
        paint(accent, keys, line);
      }
      context.globalAlpha = 1;
    } else paint(accent, winners, line);
    if (intended) paint(bad, winners.filter((j) => !intended.has(j)), line);
  }
  context.strokeStyle = colour("ink");
  context.strokeRect(0.5, chosen * pitch - gap / 2, PATTERN - 1, Math.max(pitch, 1));
  const tip = () => "Blue: wins, or under softmax is as dark as its weight. Red: wins, but is not intended to.\nGreen: intended, but loses. White: masked.\nClick a row to choose its position.";
  return h("figure", { tip }, canvas, h("figcaption", "queries ↓  keys →"));
}
