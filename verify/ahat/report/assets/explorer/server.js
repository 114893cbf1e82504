// The controls that `ahat explore` answers. A page that was saved to a file has none.

const seen = new Set(); // the counterexamples that have been shown

function drawControls(data) {
  if (!byId("controls")) return;
  if (data.runs[0].violation) seen.add(data.input);
  byId("input").value = data.input;
  byId("input").title = `Tokens: ${data.alphabet.join(" ")}`;
  const { loops } = data;
  const field = ({ name, count }) =>
    h("label", loops.length > 1 ? ["Rounds of ", code(name)] : "Rounds", h("input", { type: "text", value: count, spellcheck: false, autocomplete: "off" }));
  fill(byId("counts"), loops.map(field));
  byId("another").hidden = data.statement === null;
}

/** The counts that are not the model's own, as `--loops` takes them. An empty field stands for the model's own. */
function changedCounts(loops) {
  const changed = [...byId("counts").querySelectorAll("input")].flatMap(({ value }, k) =>
    ["", loops[k].own].includes(value.trim()) ? [] : [loops.length > 1 ? `${loops[k].key}=${value}` : value],
  );
  return changed.join("; ");
}

async function ask(action) {
  const [problem, buttons] = [byId("problem"), [byId("run"), byId("another")]];
  const body = JSON.stringify({ action, input: byId("input").value, loops: changedCounts(view.data.loops), seen: [...seen] });
  for (const button of buttons) button.disabled = true;
  document.body.ariaBusy = "true";
  problem.hidden = true;
  try {
    const response = await fetch("case", { method: "POST", headers: { "Content-Type": "application/json" }, body }).catch(() => {
      throw new Error("The server does not answer. Start `ahat explore` again.");
    });
    if (!response.ok) throw new Error(await response.text());
    view.load(await response.json());
  } catch (error) {
    Object.assign(problem, { hidden: false, textContent: error.message });
  } finally {
    for (const button of buttons) button.disabled = false;
    document.body.ariaBusy = "false";
  }
}

byId("controls")?.addEventListener("submit", (event) => {
  event.preventDefault();
  ask("run");
});
byId("another")?.addEventListener("click", () => ask("another"));
