// What the view selects of the recording. Each answer is kept until the view changes it.

import { Costs } from "./costs.js";
import { Functions } from "./functions.js";
import { EVERYTHING, findScopes } from "./scopes.js";
import { findMatches } from "./search.js";
import { markUnder, Tree } from "./tree.js";
import { Verdicts } from "./verdicts.js";

/** The parts of the view that choose samples. */
export const SELECTING = /** @type {const} */ (["event", "scope", "range", "focus", "hide"]);

export class Selection {
  /**
   * @param {import("./recording.js").Recording} recording
   * @param {import("./state.js").ViewState} state
   */
  constructor(recording, state) {
    this.recording = recording;
    this.state = state;
    this.functions = new Functions(recording.functions);
    /** @type {Map<string, { key: string, value: any }>} */
    this.kept = new Map();
  }

  /**
   * @template T
   * @param {string} what @param {readonly (keyof import("./state.js").View)[]} names that it needs
   * @param {() => T} compute @returns {T}
   */
  keep(what, names, compute) {
    return this.keepFor(what, names.map((name) => this.state.view[name]), compute);
  }

  /**
   * @template T
   * @param {string} what @param {unknown[]} inputs @param {() => T} compute @returns {T}
   */
  keepFor(what, inputs, compute) {
    const key = JSON.stringify(inputs);
    if (this.kept.get(what)?.key !== key) this.kept.set(what, { key, value: compute() });
    return this.kept.get(what)?.value;
  }

  /** Its index among the recording's. */
  get event() {
    const { events, usualEvent } = this.recording;
    const index = events.findIndex(({ name }) => name === this.state.view.event);
    return index < 0 ? usualEvent : index;
  }

  /** As the view names it. @param {number} event */
  eventKey(event) {
    return event === this.recording.usualEvent ? "" : this.recording.events[event].name;
  }

  get scopes() {
    return this.keep("scopes", ["event"], () => findScopes(this.recording, this.event));
  }

  get scope() {
    return this.keep("scope", ["event", "scope"], () => this.findScope(this.state.view.scope));
  }

  /** @param {string} key @returns {import("./scopes.js").Scope} */
  findScope(key) {
    return Object.values(this.scopes).flat().find((scope) => scope.key === key) ?? EVERYTHING;
  }

  /** The names to focus on and to hide. Trace records have no stacks for them to act on. */
  get names() {
    const { focus, hide } = this.state.view;
    return this.recording.events[this.event]?.records ? { focus: [], hide: [] } : { focus, hide };
  }

  /** Marks the recording's nodes that the focus keeps, before anything is hidden; null for all. */
  get focused() {
    return this.keepFor("focused", this.names.focus, () => {
      const marked = this.functions.mark(this.names.focus);
      return marked && markUnder(this.recording.nodes, marked);
    });
  }

  /** Marks the hidden functions; null for none. */
  get hidden() {
    return this.keepFor("hidden", this.names.hide, () => this.functions.mark(this.names.hide));
  }

  /** @returns {Tree} */
  get tree() {
    return this.keepFor("tree", this.names.hide, () =>
      new Tree(this.recording, this.functions, this.hidden));
  }

  /** @returns {Costs} */
  get costs() {
    return this.keep("costs", SELECTING, () => Costs.of(this));
  }

  /** Whether it has less than all of the event, or other stacks. */
  get isNarrowed() {
    const hasRange = this.state.view.range && this.recording.about.sliceNs;
    return Boolean(this.scope !== EVERYTHING || hasRange || this.focused || this.hidden);
  }

  get matches() {
    return this.keep("matches", ["search"], () =>
      findMatches(this.functions.list, this.state.view.search));
  }

  get verdicts() {
    return this.keep("verdicts", ["event"], () => new Verdicts(this.event));
  }

  /** The function that the panels are about, or 0. */
  get chosen() {
    return this.functions.find(this.state.view.chosen);
  }

  /** @param {number} func @param {unknown} [gesture] */
  choose(func, gesture) {
    this.state.set({ chosen: this.functions.keyOf(func) }, gesture);
  }
}
