// The slider over sublayers and rounds. Under each step, a mark says whether it changed the chosen value.

function drawTimeline() {
  const { run, step: s } = view;
  const last = run.steps.length - 1;
  Object.assign(byId("slider"), { max: last, value: s, ariaValueText: run.stepName(s) });
  byId("earlier").disabled = s === 0;
  byId("later").disabled = s === last;
  const { place, round, block } = run.steps[s];
  const stage = round ? `Round ${round} of ${run.loops}` : block === "setup" ? "Setup" : "Final";
  const kind = place && (run.layer(s).heads.length ? "attention" : "feed-forward");
  fill(
    byId("step-name"),
    place ? [h("b", stage), " after ", code(run.layer(s).name), h("span.soft", ` ${kind}${run.layer(s).name === place ? "" : `, ${place}`}`)] : h("b", "Embedding"),
  );
  const changed = s ? run.changedRows(s) : [];
  const link = (r) => h("button.chip", { onclick: () => view.choose({ row: r }) }, run.rows[r].name);
  fill(byId("step-changes"), s > 0 && (changed.length ? ["changes ", changed.slice(0, 6).map(link)] : "changes nothing"));
  drawTrack(run, s);
}

function drawTrack(run, s) {
  const track = byId("track");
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
  const [even, odd] = ["#dde2ea", "#c8cfdb"];
  context.font = "11px Inter, system-ui, sans-serif";
  let free = 0;
  run.steps.forEach((step, t) => {
    block(t, 8, 16, (step.block === "final" ? run.loops + 1 : step.round) % 2 ? odd : even);
    const before = run.steps[t - 1];
    if ((before?.block !== step.block || before.round !== step.round) && t * pitch >= free) {
      const label = step.round ? `round ${step.round}` : step.block;
      context.fillStyle = colour("soft");
      context.fillRect(t * pitch, 27, 1, 13);
      context.fillText(label, t * pitch + 4, 38);
      free = t * pitch + context.measureText(label).width + 12;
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
