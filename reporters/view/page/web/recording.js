// The recording and its baseline, as one tree of stacks and one list of tracks.

import { Cells } from "./cells.js";
import { json, table } from "./sections.js";
import { Spans } from "./spans.js";

/**
 * @typedef {import("./sections.js").Task} Task
 * @typedef {{ event: number, task: Task, cpu: number, base: boolean }} Track
 * @typedef {{ func: number, file: string, line: number, inlined: boolean }} Place
 */

/** The baseline's ids follow the recording's. A parent precedes its children; a root's is -1. */
export class Recording {
  constructor() {
    this.about = json("about");
    this.events = json("events");
    this.functions = json("functions");
    this.sides = json("sides");
    this.isDiff = this.sides.length > 1;
    /** Trace records alone have none. */
    this.hasCode = this.functions.some(({ dso, kind, hue }) => !kind && (dso || hue !== null));
    /** @type {Place[]} */
    this.places = [];
    /** @type {Track[]} */
    this.tracks = [];
    /** @type {number[]} */
    this.roots = [];
    const trees = this.sides.map((_, side) => table("nodes", side));
    const count = trees.reduce((sum, tree) => sum + tree.count, 0);
    this.nodes = {
      count: 0,
      parent: new Int32Array(count),
      place: new Uint32Array(count),
      func: new Uint32Array(count),
      firstChild: new Int32Array(count).fill(-1),
      nextSibling: new Int32Array(count),
    };
    trees.forEach((tree, side) => this.addNodes(tree, this.addPlaces(side)));
    const firstTracks = this.sides.map((_, side) => this.addTracks(side));
    this.cells = new Cells(this.about.sliceNs, this.roots, firstTracks);
    this.spans = new Spans(this.sides[0].tasks);

    this.trackPeriods = new Float64Array(this.tracks.length);
    const { track, period } = this.cells;
    for (let cell = 0; cell < track.length; cell++) this.trackPeriods[track[cell]] += period[cell];
    this.usualEvent = this.findUsualEvent();
  }

  /** The first. Trace records come in no useful order, so of those the one with most threads. */
  findUsualEvent() {
    if (!this.events.every(({ records }) => records)) return 0;
    const threads = this.events.map(() => new Set());
    for (const { event, task } of this.tracks) threads[event]?.add(task.tid);
    return threads.reduce((best, { size }, event) => (size > threads[best].size ? event : best), 0);
  }

  /** @param {number} side @returns the id of its first place */
  addPlaces(side) {
    const first = this.places.length;
    const { files } = this.sides[side];
    const { count, func, file, line, inlined } = table("places", side);
    for (let i = 0; i < count; i++) {
      this.places.push({ func: func[i], file: files[file[i]], line: line[i],
        inlined: !!inlined[i] });
    }
    return first;
  }

  /**
   * @param {{ count: number, up: ArrayLike<number>, place: ArrayLike<number> }} tree
   * @param {number} firstPlace
   */
  addNodes({ count, up, place }, firstPlace) {
    const { nodes, places } = this;
    const root = nodes.count;
    this.roots.push(root);
    nodes.count += count;
    nodes.parent[root] = -1;
    nodes.place[root] = firstPlace;
    for (let node = root + 1; node < nodes.count; node++) {
      const parent = (nodes.parent[node] = node - up[node - root]);
      nodes.place[node] = firstPlace + place[node - root];
      nodes.func[node] = places[nodes.place[node]].func;
      nodes.nextSibling[node] = nodes.firstChild[parent];
      nodes.firstChild[parent] = node;
    }
  }

  /** @param {number} side @returns the id of its first track */
  addTracks(side) {
    const first = this.tracks.length;
    const { tasks } = this.sides[side];
    const { count, event, task, cpu } = table("tracks", side);
    for (let i = 0; i < count; i++) {
      this.tracks.push({ event: event[i] - 1, task: tasks[task[i]], cpu: cpu[i] - 1,
        base: !!side });
    }
    return first;
  }
}
