// The sums of the stacks that a view selects. In a comparison a cost is the mean of a run, or a
// share of its side where totals cannot be compared.

import { markUnder } from "./tree.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {[number, number]} BySide of the recording, and of its baseline
 * @typedef {{ self: BySide, total: BySide }} Sums
 */

/** @type {import("./sections.js").FlameEvent} */
const NO_EVENT = { name: "", unit: "samples", traced: false, waits: false, runs: [] };

/** @param {import("./tree.js").Tree} tree @param {Float64Array} self */
function addToCallers({ count, parent }, self) {
  const total = self.slice();
  for (let node = count - 1; node > 0; node--) {
    if (parent[node] >= 0) total[parent[node]] += total[node];
  }
  return total;
}

/**
 * Drops what is out of focus, and moves what is hidden or folded.
 * @param {Float64Array} self @param {Uint32Array} owner @param {Uint8Array | null} focused
 */
function reshape(self, owner, focused) {
  for (let node = 0; node < owner.length; node++) {
    const cost = focused && !focused[node] ? 0 : self[node];
    self[node] = 0;
    self[owner[node]] += cost;
  }
}

export class Costs {
  /**
   * @param {import("./recording.js").Recording} recording @param {import("./tree.js").Tree} tree
   * @param {number} event @param {Float64Array} self @param {Float64Array} selfSamples by node
   */
  constructor(recording, tree, event, self, selfSamples) {
    this.recording = recording;
    this.tree = tree;
    this.eventIndex = event;
    this.event = recording.events[event] ?? NO_EVENT;
    this.unit = recording.about.byShare ? "%" : this.event.unit;
    this.self = self;
    this.selfSamples = selfSamples;
    this.total = addToCallers(tree, self);
    /** @type {Float64Array | null} */
    this.foundTotalSamples = null;
    /** @type {BySide} */
    this.whole = [this.total[0], recording.isDiff ? this.total[tree.roots[1]] : 0];
    /** @type {{ self: Float64Array, total: Float64Array } | null} */
    this.foundByFunction = null;
  }

  /** @param {Selection} selection */
  static of({ recording, state, event, scope, tree, focused, hidden }) {
    const { cells, tracks, about, events } = recording;
    const chosen = Uint8Array.from(tracks, (track) =>
      Number(track.event === event && scope.has(track)));
    const [self, samples] = [new Float64Array(tree.count), new Float64Array(tree.count)];
    cells.addUp(chosen, state.view.range, self, samples);
    if (focused || hidden || about.noInline) {
      for (const costs of [self, samples]) reshape(costs, tree.owner, focused);
    }
    if (recording.isDiff) {
      const { count, side } = tree;
      const sums = [0, 0];
      for (let node = 0; node < count; node++) sums[side[node]] += self[node];
      const divisors = sums.map((sum, i) =>
        (about.byShare ? sum / 100 : events[event]?.runs[i]) || 1);
      for (let node = 0; node < count; node++) self[node] /= divisors[side[node]];
    }
    return new Costs(recording, tree, event, self, samples);
  }

  get totalSamples() {
    return (this.foundTotalSamples ??= addToCallers(this.tree, this.selfSamples));
  }

  /** The part that ends in the marked nodes. @param {Uint8Array} marked */
  only(marked) {
    const [self, samples] = [this.self, this.selfSamples].map((costs) =>
      costs.map((cost, node) => cost * marked[node]));
    return new Costs(this.recording, this.tree, this.eventIndex, self, samples);
  }

  /** The stacks that hold a marked function, each counted once. @param {Uint8Array} marked */
  under(marked) {
    const { tree, self } = this;
    const under = markUnder(tree, marked);
    const sums = [0, 0];
    for (let node = 0; node < tree.count; node++) sums[tree.side[node]] += under[node] * self[node];
    return sums;
  }

  /** Each function has two figures in a row: the recording's, and the baseline's. */
  get byFunction() {
    if (this.foundByFunction) return this.foundByFunction;
    const { count, func, side, outermost, functionCount } = this.tree;
    const [self, total] = [0, 1].map(() => new Float64Array(2 * functionCount));
    for (let node = 0; node < count; node++) {
      if (!this.total[node]) continue;
      const at = 2 * func[node] + side[node];
      self[at] += this.self[node];
      if (outermost[node]) total[at] += this.total[node];
    }
    return (this.foundByFunction = { self, total });
  }

  /** @param {number} func @returns {Sums} */
  ofFunction(func) {
    const { self, total } = this.byFunction;
    const at = 2 * func;
    return { self: [self[at], self[at + 1]], total: [total[at], total[at + 1]] };
  }

  /**
   * Adds up nodes by key. A sample counts once for a key, however often recursion repeats that.
   * @template Key
   * @param {(node: number) => Key | null} keyOf @returns {Map<Key, Sums>}
   */
  tally(keyOf) {
    const { count, parent, side } = this.tree;
    /** @type {Map<Key, Sums>} */
    const tally = new Map();
    /** @type {{ key: Key, above: number }[]} */
    const keyed = [];
    const nearest = new Int32Array(count).fill(-1);
    for (let node = 0; node < count; node++) {
      if (parent[node] < 0 || !this.total[node]) continue;
      let above = (nearest[node] = nearest[parent[node]]);
      const key = keyOf(node);
      if (key === null) continue;
      while (above >= 0 && keyed[above].key !== key) above = keyed[above].above;
      const sums = tally.get(key) ?? { self: [0, 0], total: [0, 0] };
      tally.set(key, sums);
      sums.self[side[node]] += this.self[node];
      if (above >= 0) continue;
      sums.total[side[node]] += this.total[node];
      nearest[node] = keyed.push({ key, above: nearest[node] }) - 1;
    }
    return tally;
  }
}
