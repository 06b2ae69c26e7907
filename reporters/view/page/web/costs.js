// The sums of the stacks that a view selects.

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./scopes.js").Scope} Scope
 */

/**
 * Each node's cost under a selection. In a comparison it is the mean of a run, or the share of its
 * side where totals cannot be compared.
 */
export class Costs {
  /**
   * @param {Recording} recording @param {number} event
   * @param {Scope} scope @param {import("./state.js").TimeRange | null} range
   */
  constructor(recording, event, scope, range) {
    const { cells, nodes, about } = recording;
    this.recording = recording;
    this.event = recording.events[event] ??
      { name: "", unit: "samples", traced: false, waits: false, runs: [] };
    this.unit = about.byShare ? "%" : this.event.unit;
    this.self = new Float64Array(nodes.count);
    this.selfSamples = new Float64Array(nodes.count);

    const chosen = Uint8Array.from(recording.tracks, (track) =>
      Number(track.event === event && scope.has(track)));
    cells.addUp(chosen, range, this.self, this.selfSamples);
    if (recording.isDiff) this.scaleSides();
    this.total = this.addToCallers(this.self);
    this.totalSamples = this.addToCallers(this.selfSamples);
  }

  scaleSides() {
    const { roots, about } = this.recording;
    roots.forEach((root, side) => {
      const costs = this.self.subarray(root, roots[side + 1]);
      const sum = costs.reduce((left, right) => left + right, 0);
      const divisor = (about.byShare ? sum / 100 : this.event.runs[side]) || 1;
      for (let node = 0; node < costs.length; node++) costs[node] /= divisor;
    });
  }

  /** @param {Float64Array} self */
  addToCallers(self) {
    const { parent } = this.recording.nodes;
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) {
      if (parent[node] >= 0) total[parent[node]] += total[node];
    }
    return total;
  }

  /**
   * The cost, on each side, of the stacks that hold a marked function, each counted once.
   * @param {Uint8Array} marked for each function
   */
  under(marked) {
    const { parent, func, count } = this.recording.nodes;
    const covered = new Uint8Array(count);
    const sums = { cost: 0, baseCost: 0 };
    for (let node = 0; node < count; node++) {
      if (parent[node] < 0) continue;
      covered[node] = covered[parent[node]] | marked[func[node]];
      if (covered[node]) sums[this.recording.isBase(node) ? "baseCost" : "cost"] += this.self[node];
    }
    return sums;
  }
}
