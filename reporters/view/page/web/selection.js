// What the view selects of the recording. Each answer is kept until the view changes it.

import { Costs } from "./costs.js";
import { EVERYTHING, findScopes } from "./scopes.js";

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
    /** @type {Map<string, { key: string, value: any }>} */
    this.kept = new Map();
  }

  /**
   * @template T
   * @param {string} what @param {readonly (keyof import("./state.js").View)[]} names that it needs
   * @param {() => T} compute @returns {T}
   */
  keep(what, names, compute) {
    const key = JSON.stringify(names.map((name) => this.state.view[name]));
    if (this.kept.get(what)?.key !== key) this.kept.set(what, { key, value: compute() });
    return this.kept.get(what)?.value;
  }

  /** Its index among the recording's. */
  get event() {
    const { event } = this.state.view;
    return Math.max(0, this.recording.events.findIndex(({ name }) => name === event));
  }

  get scopes() {
    return this.keep("scopes", ["event"], () => findScopes(this.recording, this.event));
  }

  get scope() {
    return this.keep("scope", ["event", "scope"], () =>
      Object.values(this.scopes).flat().find(({ key }) => key === this.state.view.scope) ??
        EVERYTHING);
  }

  get costs() {
    return this.keep("costs", SELECTING, () =>
      new Costs(this.recording, this.event, this.scope, this.state.view.range));
  }
}
