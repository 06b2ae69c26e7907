// The recording's stacks without the hidden functions, and with --no-inline the inlined ones. Nodes
// keep their ids, and each frame [hidden] gets a new one. A parent precedes its children; a root's
// is -1.

export class Tree {
  /**
   * @param {import("./recording.js").Recording} recording
   * @param {import("./functions.js").Functions} functions
   * @param {Uint8Array | null} hidden for each function
   */
  constructor(recording, functions, hidden) {
    const { nodes, roots, places, about: { noInline } } = recording;
    const { list, hasOneProcess } = functions;
    const room = nodes.count * (hidden ? 2 : 1);
    const parent = (this.parent = new Int32Array(room).fill(-1));
    const func = (this.func = new Uint32Array(room));
    /** 1 for a node of the baseline. */
    const side = (this.side = new Uint8Array(room).fill(1, roots[1] ?? room));
    /** For each of the recording's nodes, the one that takes its own cost. */
    const owner = (this.owner = new Uint32Array(nodes.count));
    this.firstChild = new Int32Array(room).fill(-1);
    this.nextSibling = new Int32Array(room);
    this.count = nodes.count;
    this.functionCount = list.length;
    this.roots = roots;
    /** @type {Uint8Array | null} */
    this.foundOutermost = null;

    // The one process names the root, and needs no frame.
    const leftOut = Uint8Array.from(list, ({ kind }, id) =>
      hidden?.[id] || Number(hasOneProcess && kind === "process"));
    const nearest = new Uint32Array(nodes.count);
    // Whether any function of the node's stack frame is shown. What was inlined into a hidden
    // function takes its place.
    const hasHost = new Uint8Array(noInline ? nodes.count : 0);
    /** @type {Map<number, number>} by parent */
    const markers = new Map();
    func.set(nodes.func);
    for (let node = 0; node < nodes.count; node++) {
      nearest[node] = owner[node] = node;
      if (nodes.parent[node] < 0) continue;
      const above = nearest[nodes.parent[node]];
      const folds = noInline && places[nodes.place[node]].inlined && hasHost[nodes.parent[node]];
      if (noInline) hasHost[node] = Number(folds || !leftOut[func[node]]);
      if (!folds && !leftOut[func[node]]) {
        this.link(node, above);
        continue;
      }
      nearest[node] = owner[node] = above;
      if (!hidden?.[func[node]] || (parent[above] >= 0 && functions.isCode(func[above]))) continue;
      if (!markers.has(above)) {
        func[this.count] = functions.hidden;
        side[this.count] = side[node];
        this.link(this.count, above);
        markers.set(above, this.count++);
      }
      owner[node] = markers.get(above) ?? 0;
    }
  }

  /** @param {number} node @param {number} above */
  link(node, above) {
    this.parent[node] = above;
    this.nextSibling[node] = this.firstChild[above];
    this.firstChild[above] = node;
  }

  /** Marks the nodes that do not lie below one of the same function. */
  get outermost() {
    if (this.foundOutermost) return this.foundOutermost;
    const { func, firstChild, nextSibling } = this;
    const outermost = new Uint8Array(this.count);
    const open = new Uint32Array(this.functionCount);
    // A node is pushed on the way down, and its complement for the way up.
    for (const stack = [...this.roots]; stack.length;) {
      const node = stack.pop() ?? 0;
      if (node < 0) {
        open[func[~node]]--;
        continue;
      }
      outermost[node] = Number(!open[func[node]]++);
      stack.push(~node);
      for (let child = firstChild[node]; child >= 0; child = nextSibling[child]) stack.push(child);
    }
    return (this.foundOutermost = outermost);
  }

  /** The functions from below the root down to a node. @param {number} node */
  path(node) {
    const path = [];
    for (let at = node; this.parent[at] >= 0; at = this.parent[at]) path.push(this.func[at]);
    return path.reverse();
  }

  /**
   * Marks the nodes whose stacks begin with these functions or, when inverted, end with them.
   * @param {number[]} path @param {boolean} inverted
   */
  markAlong(path, inverted) {
    const { parent, func } = this;
    const marked = new Uint8Array(this.count);
    const matched = new Int32Array(this.count);
    for (let node = 0; node < this.count; node++) {
      let length = 0;
      if (inverted) {
        for (let at = node; at >= 0 && func[at] === path[length]; at = parent[at]) length++;
      } else if (parent[node] >= 0) {
        length = matched[parent[node]];
        if (length >= 0 && length < path.length) {
          length = func[node] === path[length] ? length + 1 : -1;
        }
      }
      matched[node] = length;
      marked[node] = Number(length === path.length);
    }
    return marked;
  }
}

/**
 * Marks the nodes that have a marked function anywhere in their stacks.
 * @param {{ count: number, parent: Int32Array, func: Uint32Array }} nodes
 * @param {Uint8Array} marked for each function
 */
export function markUnder({ count, parent, func }, marked) {
  const under = new Uint8Array(count);
  for (let node = 0; node < count; node++) {
    if (parent[node] >= 0) under[node] = under[parent[node]] | marked[func[node]];
  }
  return under;
}
