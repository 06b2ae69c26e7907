// The controls, and what each of them changes.

import { Frame } from "./frame.js";
import { Graph } from "./graph.js";
import { changeColor, functionColor } from "./palette.js";
import { Costs, Recording } from "./recording.js";
import { EVERYTHING, findScopes } from "./scopes.js";
import { byId, element } from "./dom.js";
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

class Page {
  constructor() {
    this.recording = new Recording();
    this.about = this.recording.about;
    this.eventMenu = /** @type {HTMLSelectElement} */ (byId("event"));
    this.scopeMenu = /** @type {HTMLSelectElement} */ (byId("scope"));
    this.rowsMenu = /** @type {HTMLSelectElement} */ (byId("rows"));
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    this.inverted = this.about.inverted;
    this.scopes = findScopes(this.recording, 0);
    this.timeline = new Timeline(this.recording, () => this.update(), (key) => {
      this.scopeMenu.value = key === this.scopeMenu.value ? EVERYTHING.key : key;
      this.update();
    });
    this.graph = new Graph(this.makeRoot(), () => this.showLegend());

    document.title = byId("title").textContent = byId("title").title = this.about.title;
    byId("notes").append(...this.about.notes.map((note) => element("li", [note])));
    byId("time").hidden = !this.about.sliceNs;
    this.eventMenu.append(...this.about.events.map(({ name }) => new Option(name)));
    this.listen();
    this.showEvent();
  }

  get event() {
    return Math.max(0, this.eventMenu.selectedIndex);
  }

  get scope() {
    const groups = Object.values(this.scopes).flat();
    return groups.find(({ key }) => key === this.scopeMenu.value) ?? EVERYTHING;
  }

  makeRoot() {
    const costs = new Costs(this.recording, this.event, this.scope, this.timeline.range);
    return Frame.root(costs, this.inverted);
  }

  listen() {
    this.eventMenu.addEventListener("change", () => this.showEvent());
    this.scopeMenu.addEventListener("change", () => this.update());
    this.rowsMenu.addEventListener("change", () => this.showRows());
    this.search.addEventListener("input", () => this.update());
    byId("invert").addEventListener("click", () => this.invert());
    byId("reset").addEventListener("click", () => this.reset());
    byId("theme").addEventListener("click", () => this.setTheme());
    byId("show-help").addEventListener("click", () => this.help.showModal());
    darkPreferred.addEventListener("change", ({ matches }) => this.setTheme(matches));
    addEventListener("keydown", (event) => {
      const action = event.ctrlKey || event.metaKey ? null : this.actionFor(event);
      if (!action || this.help.open) return;
      event.preventDefault();
      action();
    });
  }

  /** @param {KeyboardEvent} event @returns {(() => void) | undefined} */
  actionFor({ key, target, altKey }) {
    const { graph, timeline } = this;
    if (key === "Escape") return () => this.undo();
    if (target === this.search) return key === "Enter" ? () => byId("graph").focus() : undefined;
    if (target instanceof HTMLSelectElement) return undefined;
    if (target instanceof HTMLButtonElement && key === "Enter") return undefined;
    if (key.startsWith("Arrow") && !altKey) {
      return () => {
        byId("graph").focus();
        graph.moveCursor(key);
      };
    }
    /** @type {Record<string, () => void>} */
    const timeKeys = {
      "[": () => timeline.shift(-1),
      "]": () => timeline.shift(1),
      "-": () => timeline.stretch(0.5),
      "+": () => timeline.stretch(2),
    };
    /** @type {Record<string, () => void>} */
    const keys = {
      "Enter": () => graph.zoomToCursor(),
      "Backspace": () => graph.zoomOut(),
      "/": () => this.search.select(),
      "?": () => this.help.showModal(),
      "0": () => this.reset(),
      "i": () => this.invert(),
      "t": () => this.setTheme(),
      ...(this.about.sliceNs ? timeKeys : {}),
    };
    return keys[key];
  }

  /** @param {boolean} [dark] left out, the theme changes over */
  setTheme(dark) {
    document.documentElement.classList.toggle("dark", dark);
    this.update();
  }

  invert() {
    this.inverted = !this.inverted;
    this.update();
  }

  undo() {
    if (this.search.value) this.search.value = "";
    else if (this.graph.zoomed.parent) this.graph.zoomed = this.graph.root;
    else this.timeline.range = null;
    this.search.blur();
    this.update();
  }

  reset() {
    this.search.value = "";
    this.scopeMenu.value = EVERYTHING.key;
    this.graph.zoomed = this.graph.root;
    this.timeline.clear();
  }

  showEvent() {
    const chosen = this.scopeMenu.value;
    const { names, threads, cpus } = (this.scopes = findScopes(this.recording, this.event));
    this.scopeMenu.replaceChildren(new Option(EVERYTHING.label, EVERYTHING.key));
    for (const [title, groups] of Object.entries({ Names: names, Threads: threads, CPUs: cpus })) {
      const options = groups.map(({ label, key }) => new Option(label, key, false, key === chosen));
      const section = element("optgroup", options);
      section.setAttribute("label", title);
      if (groups.length) this.scopeMenu.append(section);
    }
    this.showRows();
  }

  showRows() {
    const { names, threads, cpus } = this.scopes;
    const rows = this.rowsMenu.value === "cpu" ? cpus : threads.length ? threads : names;
    const { tracks } = this.recording;
    const all = [...tracks.keys()].filter((track) => tracks[track].event === this.event);
    this.timeline.setRows(rows.length === 1 ? rows : [{ ...EVERYTHING, tracks: all }, ...rows],
      this.about.events[this.event]?.unit === "ns");
    this.update();
  }

  update() {
    const root = this.makeRoot();
    const query = this.search.value;
    this.graph.matches = query ? findMatches(this.about.functions, query) : null;
    this.timeline.chosenKey = this.scope === EVERYTHING ? "" : this.scopeMenu.value;
    this.timeline.draw();
    byId("invert").setAttribute("aria-pressed", String(this.inverted));
    this.showSelection(root);
    this.showMatched(root);
    this.graph.show(root);
  }

  /** @param {Frame} root */
  showSelection(root) {
    const { event } = root.costs;
    const narrowed = [this.scope.options, this.timeline.option(event.waits)].filter(Boolean);
    const needsEvent = narrowed.length && this.about.events.length > 1 && !event.traced;
    const name = event.word ?? quoteForShell(event.name);
    const options = needsEvent ? [`--event ${name}`, ...narrowed] : narrowed;
    byId("total").textContent = describeTotal(root);
    byId("options").textContent = options.join(" ");
    byId("hint").textContent = this.hint(event);
  }

  /** @param {import("./recording.js").FlameEvent} event */
  hint({ traced }) {
    if (!this.about.sliceNs) return "";
    if (!this.timeline.range) return "Drag over the timeline to narrow the graph.";
    return traced ? "Times are cut to the range. A call is counted where it returns." : "";
  }

  /** @param {Frame} root */
  showMatched(root) {
    const sums = this.graph.matches && root.costs.under(this.graph.matches);
    const shares = sums ? [showShare(sums.cost, root.cost)] : [];
    if (sums && this.recording.isDiff) shares.unshift(showShare(sums.baseCost, root.baseCost));
    byId("matched").textContent = sums ? `${shares.join(" → ")} matched` : "";
  }

  showLegend() {
    const { fullChange, root } = this.graph;
    const entries = this.recording.isDiff
      ? [-1, 0, 1].map((sign) => legendEntry(
        sign ? showChange(sign * fullChange, root.costs.unit) : "no change", changeColor(sign)))
      : this.about.legend.map(({ name, hue }) => legendEntry(name, functionColor(hue, 4)));
    byId("legend").replaceChildren(...entries);
  }
}

const darkPreferred = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.classList.toggle("dark", darkPreferred.matches);
new Page();
