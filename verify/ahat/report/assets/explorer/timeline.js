// The slider over sublayers and rounds. Under each step, a mark says whether it changed the chosen value.

const BAND = 15; // pixels for the labels of one depth of loops

const blockOf = (place) => place?.split("[")[0] ?? "setup";

/** For each depth of loops, the runs of steps that are in one round there. At the top, also those outside the loops. */
function bands(run) {
  const found = [];
  run.steps.forEach(({ place, rounds }, t) => {
    const { path = [0], around } = run.layer(t) ?? {};
    const labels = rounds.map((round, depth) => `${run.loops.length > 1 ? around[depth] : "round"} ${round}`);
    (labels.length ? labels : [blockOf(place)]).forEach((label, depth) => {
      const [band, key] = [(found[depth] ??= []), [label, path.slice(0, depth + 1), rounds.slice(0, depth)].join()];
      if (band.at(-1)?.key === key) band.at(-1).stop = t + 1;
      else band.push({ key, label, start: t, stop: t + 1 });
    });
  });
  return found;
}

function drawTimeline() {
  const { run, step: s } = view;
  const last = run.steps.length - 1;
  Object.assign(byId("slider"), { max: last, value: s, ariaValueText: run.stepName(s) });
  byId("earlier").disabled = s === 0;
  byId("later").disabled = s === last;
  const { place, when } = run.steps[s];
  const stage = when ? when + (run.loops.length > 1 ? "" : ` of ${run.loops[0].rounds}`) : blockOf(place);
  const kind = place && (run.layer(s).heads.length ? "attention" : "feed-forward");
  fill(
    byId("step-name"),
    place ? [h("b", stage[0].toUpperCase() + stage.slice(1)), " after ", code(run.layer(s).name), h("span.soft", ` ${kind}${run.layer(s).name === place ? "" : `, ${place}`}`)] : h("b", "Embedding"),
  );
  const changed = s ? run.changedRows(s) : [];
  const link = (r) => h("button.chip", { onclick: () => view.choose({ row: r }) }, run.rows[r].name);
  fill(byId("step-changes"), s > 0 && (changed.length ? ["changes ", changed.slice(0, 6).map(link)] : "changes nothing"));
  drawTrack(run, s);
}

function drawTrack(run, s) {
  const track = byId("track");
  run.bands ??= bands(run);
  track.style.height = `${31 + BAND * run.bands.length}px`;
  const width = track.clientWidth;
  const context = pen(track.firstElementChild, width, track.clientHeight);
  const pitch = width / run.steps.length;
  const gap = pitch > 6 ? 2 : 0;
  // The thumb's stops fall on the middles of the steps.
  Object.assign(byId("slider").style, { paddingInline: `${pitch / 2}px` });
  const block = (t, top, height, style, least = 0) => {
    context.fillStyle = style;
    context.beginPath();
    context.roundRect(t * pitch + gap / 2, top, Math.max(pitch - gap, least), height, gap);
    context.fill();
  };
  let odd = false;
  run.stretches.forEach((stretch, t) => {
    if (t && stretch !== run.stretches[t - 1]) odd = !odd;
    block(t, 8, 16, odd ? "#c8cfdb" : "#dde2ea");
  });
  const [current, ground] = [colour("accent-wash"), colour("ground")];
  context.font = "11px Inter, system-ui, sans-serif";
  run.bands.forEach((band, depth) => {
    const top = 27 + BAND * depth;
    for (const { start, stop } of band) {
      context.fillStyle = start <= s && s < stop ? current : ground;
      context.fillRect(start * pitch, top, (stop - start) * pitch, BAND - 2);
    }
    context.fillStyle = colour("soft");
    let free = 0;
    for (const { label, start } of band) {
      if (start * pitch < free) continue;
      context.fillRect(start * pitch, top, 1, BAND - 2);
      context.fillText(label, start * pitch + 4, top + 10);
      free = start * pitch + context.measureText(label).width + 8;
    }
  });
  for (const [t] of run.rowHistory[view.row]) if (run.changed(view.row, t, view.index)) block(t, 8, 16, "#f2c14e", 2);
  for (const t of new Set(run.wrong.map((mark) => mark.step))) block(t, 0, 4, colour("bad"), 2);
  context.strokeStyle = colour("accent");
  context.lineWidth = 2.5;
  context.beginPath();
  context.roundRect(s * pitch + 1, 6.5, Math.max(pitch - 2, 3), 19, 3);
  context.stroke();
}
