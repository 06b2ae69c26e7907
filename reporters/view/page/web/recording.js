// What pkflame wrote into the page (see ../page.c), and its sums under a selection.

import { byId } from "./dom.js";

/**
 * @typedef {{ name: string, dso: string | null, hue: number | null, shade: number }} Func
 * @typedef {{ run: number, host: string, tid: number, comm: string | null, word?: string }}
 *   Task `word` is the name for a shell, where `comm` shows escapes
 * @typedef {{ name: string, unit: string, traced: boolean, waits: boolean, runs: number[],
 *   word?: string }} FlameEvent
 * @typedef {{ event: number, task: Task, cpu: number, base: boolean }} Track
 * @typedef {{ first: number, last: number }} SliceRange both ends included
 * @typedef {{ key: string, label: string, options: string, has: (track: Track) => boolean }} Scope
 * @typedef {{ runs: number, files: string[], tasks: Task[] }} Side
 *
 * @typedef {object} Description
 * @property {string} title
 * @property {string[]} notes
 * @property {boolean} inverted
 * @property {boolean} byShare the two sides' totals cannot be compared
 * @property {number} sliceNs 0 when the recording has no times
 * @property {number} nodeCount of both sides
 * @property {number} cellCount
 * @property {FlameEvent[]} events
 * @property {Func[]} functions the first stands for the root
 * @property {{ name: string, hue: number }[]} legend
 * @property {Side[]} sides the recording, then its baseline if it has one
 */

/** Reads numbers of five bits a character, lowest first. @param {string} text */
function numberReader(text) {
  const digits = new TextEncoder().encode(text);
  let at = 0;
  return () => {
    let value = 0;
    for (let weight = 1; ; weight *= 32) {
      const digit = digits[at++] - 63;
      value += (digit & 31) * weight;
      if (!(digit & 32)) return value;
    }
  };
}

/** Both sides share one range of ids. A parent precedes its children, and a root has parent -1. */
export class Recording {
  constructor() {
    /** @type {Description} */
    this.about = JSON.parse(byId("description").textContent ?? "");
    const { nodeCount, cellCount, sides } = this.about;
    this.isDiff = sides.length > 1;
    /** @type {{ func: number, source: string, inlined: boolean }[]} */
    this.places = [];
    /** @type {Track[]} */
    this.tracks = [];
    /** @type {number[]} */
    this.roots = [];
    this.nodes = {
      count: 0,
      parent: new Int32Array(nodeCount),
      place: new Uint32Array(nodeCount),
      func: new Uint32Array(nodeCount),
      firstChild: new Int32Array(nodeCount).fill(-1),
      nextSibling: new Int32Array(nodeCount),
    };
    this.cells = {
      count: 0,
      slice: new Uint32Array(cellCount), // the last one, of a cell of waits
      earlier: new Uint32Array(cellCount), // how many slices before that one its waits fill
      entering: new Uint32Array(cellCount), // waits that go on into each slice from the one before
      track: new Uint32Array(cellCount),
      node: new Uint32Array(cellCount),
      samples: new Float64Array(cellCount),
      period: new Float64Array(cellCount),
    };
    /** @type {number[]} of each track */
    this.trackPeriods = [];

    const next = numberReader(byId("numbers").textContent ?? "");
    for (const side of sides) {
      this.readNodes(next, this.readPlaces(next, side));
      const firstTrack = this.readTracks(next, side);
      this.readCells(next, firstTrack);
      this.readWaitCells(next, firstTrack);
    }
  }

  /** @param {() => number} next @param {Side} side @returns the id of the side's first place */
  readPlaces(next, side) {
    const first = this.places.length;
    for (let left = next(); left > 0; left--) {
      const [func, file, line, inlined] = [next(), side.files[next()], next(), next() > 0];
      this.places.push({ func, source: file && line ? `${file}:${line}` : file, inlined });
    }
    return first;
  }

  /** @param {() => number} next @param {number} firstPlace */
  readNodes(next, firstPlace) {
    const { nodes, places } = this;
    const root = nodes.count;
    this.roots.push(root);
    nodes.count += next();
    nodes.parent[root] = -1;
    nodes.place[root] = firstPlace;
    for (let node = root + 1; node < nodes.count; node++) {
      const parent = (nodes.parent[node] = node - next());
      const place = (nodes.place[node] = firstPlace + next());
      nodes.func[node] = places[place].func;
      nodes.nextSibling[node] = nodes.firstChild[parent];
      nodes.firstChild[parent] = node;
    }
  }

  /** @param {() => number} next @param {Side} side @returns the id of the side's first track */
  readTracks(next, side) {
    const first = this.tracks.length;
    const base = side !== this.about.sides[0];
    for (let left = next(); left > 0; left--) {
      this.tracks.push({ event: next() - 1, task: side.tasks[next()], cpu: next() - 1, base });
      this.trackPeriods.push(0);
    }
    return first;
  }

  /** @param {() => number} next @param {number} firstTrack */
  readCells(next, firstTrack) {
    const { cells, trackPeriods } = this;
    const root = this.roots[this.roots.length - 1];
    const lastPeriod = new Float64Array(this.tracks.length);
    const first = cells.count;
    cells.count += next();
    for (let cell = first, slice = 0; cell < cells.count; cell++) {
      const step = next();
      cells.slice[cell] = slice += step % 2 ? -(step + 1) / 2 : step / 2;
      const track = (cells.track[cell] = firstTrack + next());
      cells.node[cell] = root + next();
      const tagged = next();
      const samples = (cells.samples[cell] = Math.floor(tagged / 2));
      const period = (cells.period[cell] = tagged % 2 ? next() : samples * lastPeriod[track]);
      if (tagged % 2 && samples) lastPeriod[track] = Math.floor(period / samples);
      trackPeriods[track] += period;
    }
  }

  /** @param {() => number} next @param {number} firstTrack */
  readWaitCells(next, firstTrack) {
    const { cells, trackPeriods } = this;
    const root = this.roots[this.roots.length - 1];
    for (let left = next(); left > 0; left--) {
      const cell = cells.count++;
      cells.slice[cell] = next();
      cells.earlier[cell] = next();
      const track = (cells.track[cell] = firstTrack + next());
      cells.node[cell] = root + next();
      cells.samples[cell] = next();
      cells.entering[cell] = next();
      trackPeriods[track] += cells.period[cell] = next();
    }
  }

  /** @param {number} node */
  isBase(node) {
    return this.isDiff && node >= this.roots[1];
  }
}

/**
 * Each node's cost under a selection. In a comparison it is the mean of a run, or the share of its
 * side where totals cannot be compared.
 */
export class Costs {
  /**
   * @param {Recording} recording @param {number} event
   * @param {Scope} scope @param {SliceRange | null} range
   */
  constructor(recording, event, scope, range) {
    const { cells, nodes, about } = recording;
    this.recording = recording;
    this.event = about.events[event] ??
      { name: "", unit: "samples", traced: false, waits: false, runs: [] };
    this.unit = about.byShare ? "%" : this.event.unit;
    this.self = new Float64Array(nodes.count);
    this.selfSamples = new Float64Array(nodes.count);

    const chosen = Uint8Array.from(recording.tracks, (track) =>
      Number(track.event === event && scope.has(track)));
    const { first, last } = range ?? { first: 0, last: Infinity };
    for (let cell = 0; cell < cells.count; cell++) {
      const end = cells.slice[cell];
      const start = end - cells.earlier[cell];
      if (!chosen[cells.track[cell]] || end < first || start > last) continue;
      const inside = Math.min(end, last) - Math.max(start, first) + 1;
      this.self[cells.node[cell]] += (cells.period[cell] / (end - start + 1)) * inside;
      this.selfSamples[cells.node[cell]] +=
        cells.samples[cell] + (start <= first ? cells.entering[cell] : 0);
    }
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
