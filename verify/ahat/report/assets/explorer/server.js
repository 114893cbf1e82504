// The controls that `ahat explore` answers. A page that was saved to a file has none.

const seen = new Set(); // the counterexamples that have been shown

function drawControls(data) {
  if (!byId("controls")) return;
  if (data.runs[0].violation) seen.add(data.input);
  byId("input").value = data.input;
  byId("input").title = `Tokens: ${data.alphabet.join(" ")}`;
  Object.assign(byId("loops"), { value: data.loops ?? data.ownLoops ?? "0", disabled: data.ownLoops === null });
  byId("another").hidden = data.statement === null;
}

async function ask(action) {
  const [problem, buttons] = [byId("problem"), [byId("run"), byId("another")]];
  const loops = byId("loops").disabled || byId("loops").value === view.data.ownLoops ? null : byId("loops").value;
  const body = JSON.stringify({ action, input: byId("input").value, loops, seen: [...seen] });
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
