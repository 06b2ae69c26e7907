// The tree that is drawn. A frame gathers the nodes that differ only in line or side, and finds
// its children when first asked, so the work follows what is on screen and not the recording.

/** @typedef {import("./costs.js").Costs} Costs */

export class Frame {
  /**
   * @param {Costs} costs @param {boolean} inverted
   * @param {Frame | null} parent @param {number} func
   */
  constructor(costs, inverted, parent, func) {
    this.costs = costs;
    this.inverted = inverted;
    this.parent = parent;
    this.func = func;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[]} for each of `nodes`, the node whose cost it carries */
    this.payers = [];
    this.cost = 0;
    this.baseCost = 0;
    /** The weight of all that lies to its left. */
    this.start = 0;
    /** @type {Frame[] | null} */
    this.found = null;
  }

  /** @param {Costs} costs @param {boolean} inverted */
  static root(costs, inverted) {
    const root = new Frame(costs, inverted, null, 0);
    for (const node of costs.recording.roots) root.add(node, node, costs.total[node]);
    return root;
  }

  /** Both sides add to the width, which keeps what vanished in view. */
  get weight() {
    return this.cost + this.baseCost;
  }

  get change() {
    return this.cost - this.baseCost;
  }

  get about() {
    return this.costs.recording.functions[this.func];
  }

  get inlined() {
    const { places, nodes } = this.costs.recording;
    return this.nodes.every((node) => places[nodes.place[node]].inlined);
  }

  /** Inverted, a frame carries only the samples that end in the stack's first function. */
  get paysOwnCost() {
    return this.inverted && this.parent !== null;
  }

  get samples() {
    const { recording, selfSamples, totalSamples } = this.costs;
    const samples = this.paysOwnCost ? selfSamples : totalSamples;
    return this.payers.reduce((sum, node) => sum + (recording.isBase(node) ? 0 : samples[node]), 0);
  }

  /** What was spent in the function itself. Not for an inverted frame. */
  get self() {
    const { recording, self } = this.costs;
    const sums = { cost: 0, baseCost: 0 };
    for (const node of this.nodes) sums[recording.isBase(node) ? "baseCost" : "cost"] += self[node];
    return sums;
  }

  /** Source lines and their cost, dearest first; the baseline's for a frame that vanished. */
  get lines() {
    const { recording, self, total } = this.costs;
    /** @type {Map<string, number>} */
    const lines = new Map();
    this.nodes.forEach((node, i) => {
      const { file, line } = recording.places[recording.nodes.place[node]];
      const source = file && line ? `${file}:${line}` : file;
      if (source && recording.isBase(node) === !this.cost) {
        const cost = (this.paysOwnCost ? self : total)[this.payers[i]];
        lines.set(source, (lines.get(source) ?? 0) + cost);
      }
    });
    return [...lines].sort((left, right) => right[1] - left[1]);
  }

  /** @param {number} node @param {number} payer @param {number} cost */
  add(node, payer, cost) {
    this.nodes.push(node);
    this.payers.push(payer);
    if (this.costs.recording.isBase(node)) this.baseCost += cost;
    else this.cost += cost;
  }

  /** @param {(node: number, payer: number, cost: number) => void} visit */
  visitNextNodes(visit) {
    const { recording, self, total } = this.costs;
    const { parent, firstChild, nextSibling } = recording.nodes;
    if (!this.inverted) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child >= 0; child = nextSibling[child]) {
          if (total[child]) visit(child, child, total[child]);
        }
      }
    } else if (!this.parent) {
      self.forEach((cost, node) => cost && visit(node, node, cost));
    } else {
      this.nodes.forEach((node, i) => {
        const caller = parent[node];
        if (parent[caller] >= 0) visit(caller, this.payers[i], self[this.payers[i]]);
      });
    }
  }

  /**
   * In the order of their names, so that frames keep their places as the selection moves. Inverted,
   * the question is what costs most, and the heaviest come first.
   */
  get children() {
    if (this.found) return this.found;
    const { func } = this.costs.recording.nodes;
    /** @type {Map<number, Frame>} */
    const byFunction = new Map();
    this.visitNextNodes((node, payer, cost) => {
      let child = byFunction.get(func[node]);
      if (!child) {
        child = new Frame(this.costs, this.inverted, this, func[node]);
        byFunction.set(func[node], child);
      }
      child.add(node, payer, cost);
    });
    this.found = [...byFunction.values()].sort((left, right) =>
      (this.inverted && right.weight - left.weight) || left.func - right.func);
    let start = this.start;
    for (const child of this.found) {
      child.start = start;
      start += child.weight;
    }
    return this.found;
  }

  /** The frames from the root down to this one. */
  get path() {
    const path = [];
    for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent) {
      path.push(frame);
    }
    return path.reverse();
  }

  /**
   * Under this root, the frame that goes furthest along the path of `other`.
   * @param {Frame} other
   */
  follow(other) {
    /** @type {Frame} */
    let frame = this;
    for (const { func } of other.path.slice(1)) {
      const child = frame.children.find((candidate) => candidate.func === func);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}
