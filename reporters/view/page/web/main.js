// The controls, and what each of them changes.

import { byId, element } from "./dom.js";
import { Frame } from "./frame.js";
import { Graph } from "./graph.js";
import { bindKeys, bindKeysIn, describeKeys } from "./keys.js";
import { changeColor, functionColor } from "./palette.js";
import { showPanels } from "./panels.js";
import { Recording } from "./recording.js";
import { EVERYTHING } from "./scopes.js";
import { SELECTING, Selection } from "./selection.js";
import { leave } from "./span_moves.js";
import { spanPanels } from "./span_panel.js";
import { ViewState } from "./state.js";
import { quoteForShell, showChange, showCost, showCount, showShare } from "./text.js";
import { Timeline } from "./timeline.js";

/**
 * Marks the functions whose names hold `query` as text or as a regular expression. Case matters
 * only when the query has a capital.
 * @param {{ name: string }[]} functions @param {string} query
 */
function findMatches(functions, query) {
  const flags = query === query.toLowerCase() ? "i" : "";
  const patterns = [new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags)];
  try {
    patterns.push(new RegExp(query, flags));
  } catch {
    // Half-typed expressions, and names such as operator(, still match as text.
  }
  return Uint8Array.from(functions, ({ name }, id) =>
    Number(id > 0 && patterns.some((pattern) => pattern.test(name))));
}

/** @param {string} label @param {string} color */
function legendEntry(label, color) {
  const swatch = element("i", []);
  swatch.style.background = color;
  return element("span", [swatch, label]);
}

/** @param {Frame} root */
function describeTotal({ costs: { unit, event, recording }, cost, baseCost, change, samples }) {
  if (recording.about.byShare) return "Change in share";
  if (recording.isDiff) {
    return `${showCost(baseCost, unit)} → ${showCost(cost, unit)} (${showChange(change, unit)})`;
  }
  const noun = event.traced ? "calls" : "samples";
  return showCost(cost, unit) + (noun === unit ? "" : ` in ${showCount(samples)} ${noun}`);
}

/** @param {boolean} [dark] left out, the theme changes over */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  dispatchEvent(new Event("themechange"));
}

const darkPreferred = matchMedia("(prefers-color-scheme: dark)");
darkPreferred.addEventListener("change", ({ matches }) => setTheme(matches));
setTheme(darkPreferred.matches);

const recording = new Recording();
const { about } = recording;
const state = new ViewState(about.inverted);
const selection = new Selection(recording, state);

const eventMenu = /** @type {HTMLSelectElement} */ (byId("event"));
const scopeMenu = /** @type {HTMLSelectElement} */ (byId("scope"));
const search = /** @type {HTMLInputElement} */ (byId("search"));
const help = /** @type {HTMLDialogElement} */ (byId("help"));
document.title = byId("title").textContent = byId("title").title = about.title;
byId("notes").append(...about.notes.map((note) => element("li", [note])));
eventMenu.append(...recording.events.map(({ name }) => new Option(name, name)));

const graph = new Graph(Frame.root(selection.costs, state.view.inverted), () => {
  const entries = recording.isDiff
    ? [-1, 0, 1].map((sign) => legendEntry(sign
      ? showChange(sign * graph.fullChange, selection.costs.unit) : "no change", changeColor(sign)))
    : about.legend.map(({ name, hue }) => legendEntry(name, functionColor(hue, 4)));
  byId("legend").replaceChildren(...entries);
});

const invert = () => state.set({ inverted: !state.view.inverted });

function reset() {
  graph.zoom(graph.root);
  state.set(state.initial);
}

function undo() {
  if (state.view.search) state.set({ search: "" });
  else if (graph.zoomed.parent) graph.zoom(graph.root);
  else if (state.view.span || state.view.back) leave(selection);
  else if (state.view.range) state.set({ range: null });
  else if (state.view.window) state.set({ window: null });
  else state.set({ scope: "" });
  search.blur();
}

eventMenu.onchange = () => state.set({ event: eventMenu.value });
scopeMenu.onchange = () => state.set({ scope: scopeMenu.value });
search.oninput = () => state.set({ search: search.value }, "search");
byId("invert").onclick = invert;
byId("reset").onclick = reset;
byId("theme").onclick = () => setTheme();
byId("show-help").onclick = () => help.showModal();
bindKeysIn(search, { Enter: () => byId("graph").focus() });
bindKeysIn(byId("graph"), {
  Enter: () => graph.zoomToCursor(),
  Backspace: () => graph.zoomOut(),
  ...Object.fromEntries(["ArrowLeft", "ArrowUp", "ArrowDown", "ArrowRight"].map((key) =>
    [key, () => graph.moveCursor(key)])),
});
describeKeys(["←", "↑", "↓", "→"], "Move between frames");
describeKeys(["Enter", "Backspace"], "Zoom in or out");
bindKeys({ "/": () => search.select() }, "Search");
bindKeys({ Escape: undo }, "Undo one thing");
bindKeys({ 0: reset }, "Clear everything");
bindKeys({ i: invert }, "Invert");
bindKeys({ t: () => setTheme() }, "Light or dark");
bindKeys({ "?": () => help.showModal() }, "These keys");

state.subscribe(["event"], () => {
  const { names, threads, cpus } = selection.scopes;
  eventMenu.selectedIndex = selection.event;
  scopeMenu.replaceChildren(new Option(EVERYTHING.label, EVERYTHING.key));
  for (const [title, groups] of Object.entries({ Names: names, Threads: threads, CPUs: cpus })) {
    const section = element("optgroup", groups.map(({ label, key }) => new Option(label, key)));
    section.setAttribute("label", title);
    if (groups.length) scopeMenu.append(section);
  }
});

state.subscribe([...SELECTING, "inverted", "search"], (view) => {
  const { costs, scope } = selection;
  const { event } = costs;
  const root = Frame.root(costs, view.inverted);
  scopeMenu.value = scope.key;
  search.value = view.search;
  byId("invert").ariaPressed = String(view.inverted);
  const narrowed = [scope.options, recording.cells.option(view.range, event.waits)].filter(Boolean);
  if (narrowed.length && recording.events.length > 1 && !event.traced) {
    narrowed.unshift(`--event ${event.word ?? quoteForShell(event.name)}`);
  }
  byId("total").textContent = describeTotal(root);
  byId("options").textContent = narrowed.join(" ");

  graph.matches = view.search ? findMatches(recording.functions, view.search) : null;
  const sums = graph.matches && costs.under(graph.matches);
  const shares = sums ? [showShare(sums.cost, root.cost)] : [];
  if (sums && recording.isDiff) shares.unshift(showShare(sums.baseCost, root.baseCost));
  byId("matched").textContent = sums ? `${shares.join(" → ")} matched` : "";
  graph.show(root);
});

byId("time").hidden = !about.sliceNs;
if (about.sliceNs) new Timeline(selection);
showPanels(state, spanPanels(selection));
byId("graph").focus();
