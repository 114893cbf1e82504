// The scripts in this folder are joined into one module, in the order that page.py lists.
// Everything from a model reaches the page as a text node, through `h`.

const byId = (id) => document.getElementById(id);
const tips = new WeakMap();

/** An element such as h("td.hash", {onclick, tip}, child, ...). A `tip` is a function that gives the hover text. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    const { tip, data, states, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.dataset, data);
    for (const [name, on] of Object.entries(states ?? {})) element.classList.toggle(name, Boolean(on));
    if (tip) tips.set(element, tip);
  }
  return fill(element, children);
}

/** Children that are false, null or undefined are left out. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

const code = (text) => h("code", text);
const range = (start, stop) => Array.from({ length: Math.max(stop - start, 0) }, (_, k) => start + k);
const clamp = (x, low, high) => Math.max(low, Math.min(x, high));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** A canvas's context, in CSS pixels at the screen's resolution. */
function pen(canvas, width, height) {
  const ratio = Math.max(devicePixelRatio, 2);
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}

document.addEventListener("mouseover", (event) => {
  const owner = event.composedPath().find((element) => tips.has(element));
  const tip = byId("tip");
  tip.textContent = owner ? tips.get(owner)() : "";
  tip.hidden = !tip.textContent;
  if (tip.hidden) return;
  const box = owner.getBoundingClientRect();
  const below = box.bottom + tip.offsetHeight + 8 < innerHeight;
  tip.style.left = `${clamp(box.left, 8, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${below ? box.bottom + 6 : Math.max(box.top - tip.offsetHeight - 6, 0)}px`;
});
