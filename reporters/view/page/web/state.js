// The whole view, which lives in the address and the history. Nothing else holds any of it: a
// control calls set(), and every part of the page draws what its subscriber is told.

/**
 * @typedef {{ startNs: number, endNs: number }} TimeRange since the run's start, without its end
 *
 * @typedef {object} View
 * @property {string} event its name, or "" for the usual one
 * @property {string} scope the key of a thread, process, name or CPU, or "" for all
 * @property {TimeRange | null} range
 * @property {string[]} focus names of functions
 * @property {string[]} hide
 * @property {boolean} inverted
 * @property {string} zoom the way from the root to a frame
 * @property {string} invertedZoom the same for the inverted graph
 * @property {string} search
 * @property {string} panel its name, or "" for the first
 * @property {string} chosen the key of a function
 * @property {string} sort the table's column, after "-" if it is turned over
 * @property {string} rows of the timeline
 * @property {TimeRange | null} window the time that it shows
 * @property {boolean} tall it has most of the page
 * @property {string} span the id of the chosen one
 * @property {string} moment a time that is marked
 * @property {string} back the address of the view from which spans are being visited
 * @property {string} kind of the spans that are listed
 * @property {string} name likewise
 */

/**
 * How a part of the view is kept in the address: as the values that its name has there. They may be
 * anything, since people edit addresses.
 * @template T
 * @typedef {{ read: (values: string[]) => T, write: (value: T) => string[] }} Field
 */

/** @type {Field<string>} */
const TEXT = { read: ([text = ""]) => text, write: (text) => (text ? [text] : []) };

/** @type {Field<string[]>} */
const LIST = { read: (texts) => texts, write: (texts) => texts };

/** @type {Field<TimeRange | null>} */
const RANGE = {
  read([text = ""]) {
    const [startNs, endNs] = /^(\d{1,18})-(\d{1,18})$/.exec(text)?.slice(1).map(Number) ?? [0, 0];
    return startNs < endNs ? { startNs, endNs } : null;
  },
  write: (range) => (range ? [`${Math.round(range.startNs)}-${Math.round(range.endNs)}`] : []),
};

/** @param {boolean} usual @returns {Field<boolean>} */
const flag = (usual) => ({
  read: ([text]) => (text === undefined ? usual : text === "1"),
  write: (value) => (value === usual ? [] : [value ? "1" : "0"]),
});

/** @param {boolean} inverted at first @returns {{ [Name in keyof View]: Field<View[Name]> }} */
const listFields = (inverted) => ({
  event: TEXT,
  scope: TEXT,
  range: RANGE,
  focus: LIST,
  hide: LIST,
  inverted: flag(inverted),
  zoom: TEXT,
  invertedZoom: TEXT,
  search: TEXT,
  panel: TEXT,
  chosen: TEXT,
  sort: TEXT,
  rows: TEXT,
  window: RANGE,
  tall: flag(false),
  span: TEXT,
  moment: TEXT,
  back: TEXT,
  kind: TEXT,
  name: TEXT,
});

// Browsers drop changes of address that come faster than about twenty a second.
const ADDRESS_DELAY_MS = 100;

export class ViewState {
  /** @param {boolean} inverted at first */
  constructor(inverted) {
    this.fields = /** @type {[keyof View, Field<any>][]} */ (Object.entries(listFields(inverted)));
    this.initial = this.parse("");
    this.view = this.parse(location.hash);
    /** @type {{ names: readonly (keyof View)[], draw: (view: View) => void }[]} */
    this.subscribers = [];
    /** @type {unknown} */
    this.gesture = null;
    this.timer = 0;
    addEventListener("popstate", () => {
      clearTimeout(this.timer);
      this.timer = 0;
      this.gesture = null;
      this.show(this.parse(location.hash));
    });
  }

  /** @param {string} hash */
  parse(hash) {
    const values = new URLSearchParams(hash.slice(1));
    const entries = this.fields.map(([name, { read }]) => [name, read(values.getAll(name))]);
    return /** @type {View} */ (Object.fromEntries(entries));
  }

  /** @param {View} view */
  format(view) {
    const pairs = this.fields.flatMap(([name, { write }]) =>
      write(view[name]).map((value) => [name, value]));
    return `#${new URLSearchParams(pairs)}`;
  }

  /**
   * Calls `draw` now, and whenever one of the named parts has changed.
   * @param {readonly (keyof View)[]} names @param {(view: View) => void} draw
   */
  subscribe(names, draw) {
    this.subscribers.push({ names, draw });
    draw(this.view);
  }

  /**
   * @param {Partial<View>} changes
   * @param {unknown} [gesture] changes in a row that have the same one are one step of the history
   */
  set(changes, gesture) {
    const hash = this.format({ ...this.view, ...changes });
    if (hash === this.format(this.view)) return;
    if (gesture && gesture === this.gesture) {
      this.timer ||= setTimeout(() => this.flush(), ADDRESS_DELAY_MS);
    } else {
      this.flush();
      history.pushState(null, "", hash);
    }
    this.gesture = gesture;
    this.show(this.parse(hash));
  }

  /** Brings the address up to date. */
  flush() {
    if (this.timer) history.replaceState(null, "", this.format(this.view));
    clearTimeout(this.timer);
    this.timer = 0;
  }

  /** @param {View} view */
  show(view) {
    const before = this.view;
    this.view = view;
    for (const { names, draw } of this.subscribers) {
      const changed = names.some((name) =>
        JSON.stringify(before[name]) !== JSON.stringify(view[name]));
      if (changed) draw(this.view);
    }
  }
}
