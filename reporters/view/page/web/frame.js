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
    return this.nodes.length > 0 && this.nodes.every((node) => places[nodes.place[node]]?.inlined);
  }

  /** Inverted, a frame carries only the samples that end in the stack's first function. */
  get paysOwnCost() {
    return this.inverted && this.parent !== null;
  }

  get samples() {
    const { tree, selfSamples, totalSamples } = this.costs;
    const samples = this.paysOwnCost ? selfSamples : totalSamples;
    return this.payers.reduce((sum, node) => sum + (tree.side[node] ? 0 : samples[node]), 0);
  }

  /** What was spent in the function itself. Not for an inverted frame. */
  get self() {
    const { tree, self } = this.costs;
    /** @type {import("./costs.js").BySide} */
    const sums = [0, 0];
    for (const node of this.nodes) sums[tree.side[node]] += self[node];
    return sums;
  }

  /** Source lines and their cost, dearest first; the baseline's for a frame that vanished. */
  get lines() {
    const { recording, tree, self, total } = this.costs;
    /** @type {Map<string, number>} */
    const lines = new Map();
    this.nodes.forEach((node, i) => {
      const { file, line } = recording.places[recording.nodes.place[node]] ?? {};
      const source = file && line ? `${file}:${line}` : file;
      if (source && Boolean(tree.side[node]) === !this.cost) {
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
    if (this.costs.tree.side[node]) this.baseCost += cost;
    else this.cost += cost;
  }

  /** @param {(node: number, payer: number, cost: number) => void} visit */
  visitNextNodes(visit) {
    const { tree: { parent, firstChild, nextSibling }, self, total } = this.costs;
    if (!this.inverted) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child >= 0; child = nextSibling[child]) {
          if (total[child]) visit(child, child, total[child]);
        }
      }
    } else if (!this.parent) {
      for (let node = 0; node < self.length; node++) if (self[node]) visit(node, node, self[node]);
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
    const { func } = this.costs.tree;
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

  /** The functions on the way from the root. */
  get way() {
    return this.path.slice(1).map(({ func }) => func);
  }

  /** The frame that these functions lead to. It may be empty. @param {number[]} way */
  follow(way) {
    /** @type {Frame} */
    let frame = this;
    for (const func of way) {
      frame = frame.children.find((child) => child.func === func) ??
        new Frame(this.costs, this.inverted, frame, func);
    }
    return frame;
  }

  /** Under this root, a frame of a function's dearest call, if it has any. @param {number} func */
  find(func) {
    const { tree, self, total } = this.costs;
    const isFirst = this.inverted && this.children.some((child) => child.func === func);
    const weights = isFirst ? self : total;
    let best = -1;
    for (let node = 0; node < tree.count; node++) {
      if (tree.func[node] === func && weights[node] > (weights[best] ?? 0)) best = node;
    }
    if (best < 0) return null;
    if (!this.inverted) return this.follow(tree.path(best));
    const way = [func];
    while (!self[best]) {
      let next = tree.firstChild[best];
      for (let child = next; child >= 0; child = tree.nextSibling[child]) {
        if (total[child] > total[next]) next = child;
      }
      way.push(tree.func[(best = next)]);
    }
    return this.follow(way.reverse());
  }
}
