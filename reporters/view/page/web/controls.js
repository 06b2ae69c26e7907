// The heading, the menus and buttons under it, and their keys.

import { byId, element } from "./dom.js";
import { bindKeys } from "./keys.js";
import { CLOSED } from "./panels.js";
import { EVERYTHING } from "./scopes.js";
import { leave } from "./span_moves.js";
import { isDark, setTheme } from "./theme.js";

/** @typedef {import("./selection.js").Selection} Selection */

/** @type {(keyof import("./state.js").View)[][]} what Esc takes back, first to last */
const UNDOING = [["search"], ["invertedZoom", "zoom", "chosen"], ["span", "back"], ["range"],
  ["window"], ["focus", "hide"], ["scope"]];

/** @param {Selection} selection */
function showMenus(selection) {
  const { state, recording: { events } } = selection;
  const [eventMenu, scopeMenu] = /** @type {HTMLSelectElement[]} */ (["event", "scope"].map(byId));
  eventMenu.append(...events.map(({ name }) => new Option(name, name)));
  eventMenu.onchange = () => state.set(
    { event: selection.eventKey(eventMenu.selectedIndex), zoom: "", invertedZoom: "" });
  scopeMenu.onchange = () => state.set({ scope: scopeMenu.value, back: "" });

  state.subscribe(["event"], () => {
    const { processes, names, threads, cpus } = selection.scopes;
    const sections = { Processes: processes, Names: names, Threads: threads, CPUs: cpus };
    eventMenu.selectedIndex = selection.event;
    scopeMenu.replaceChildren(new Option(EVERYTHING.label, EVERYTHING.key));
    for (const [title, groups] of Object.entries(sections)) {
      const section = element("optgroup", groups.map(({ label, key }) => new Option(label, key)));
      section.setAttribute("label", title);
      if (groups.length) scopeMenu.append(section);
    }
  });
  state.subscribe(["event", "scope"], () => (scopeMenu.value = selection.scope.key));
}

/** @param {Selection} selection */
function undo(selection) {
  const { state } = selection;
  const { view, initial } = state;
  const names = UNDOING.find((step) =>
    step.some((name) => JSON.stringify(view[name]) !== JSON.stringify(initial[name]))) ?? [];
  if (names.includes("span")) leave(selection);
  else state.set(Object.fromEntries(names.map((name) => [name, initial[name]])));
  if (document.activeElement === byId("search")) byId("graph").focus();
}

/** @param {Selection} selection */
export function showControls(selection) {
  const { state, recording: { about } } = selection;
  document.title = byId("title").textContent = byId("title").title = about.title;
  byId("notes").append(...[...new Set(about.notes)].map((note) => element("li", [note])));
  showMenus(selection);

  /** @param {string} id of its button @param {string} key @param {() => void} action */
  function bind(id, key, action) {
    bindKeys({ [key]: action }, byId(id).title);
    byId(id).title += ` (${key})`;
    byId(id).onclick = action;
  }
  bind("invert", "i", () => state.set({ inverted: !state.view.inverted }));
  bind("show-side", "p", () => state.set({ panel: state.view.panel === CLOSED ? "" : CLOSED }));
  bindKeys({ Escape: () => undo(selection) }, "Take back the search, zoom, range, focus or thread");
  bind("reset", "0", () => {
    state.set(state.initial);
    for (const box of document.querySelectorAll(".viewport, .scroller")) box.scrollTop = 0;
  });
  bind("theme", "t", () => setTheme(!isDark()));
  bind("show-help", "?", () => /** @type {HTMLDialogElement} */ (byId("help")).showModal());
  state.subscribe(["inverted", "panel"], ({ inverted, panel }) => {
    byId("invert").setAttribute("aria-pressed", String(inverted));
    byId("show-side").setAttribute("aria-pressed", String(panel !== CLOSED));
  });
}
