// Samples and waits by slice of time, and what a range of time holds of them.

import { rowCount, table } from "./sections.js";

/**
 * @typedef {import("./state.js").TimeRange} TimeRange
 * @typedef {{ first: number, last: number }} SliceRange both ends included
 */

/** The cells and wait cells of both sides, as one list. */
export class Cells {
  /**
   * @param {number} sliceNs
   * @param {number[]} roots @param {number[]} firstTracks the ids that each side's own start from
   */
  constructor(sliceNs, roots, firstTracks) {
    this.sliceNs = sliceNs;
    this.counts = roots.map((_, side) =>
      ({ cells: rowCount("cells", side), waits: rowCount("waitCells", side) }));
    this.count = this.counts.reduce((sum, { cells, waits }) => sum + cells + waits, 0);
    this.slice = new Float64Array(this.count);
    this.earlier = new Float64Array(this.count);
    this.entering = new Uint32Array(this.count);
    this.track = new Uint32Array(this.count);
    this.node = new Uint32Array(this.count);
    this.samples = new Uint32Array(this.count);
    this.period = new Float64Array(this.count);
    let first = 0;
    roots.forEach((root, side) => (first = this.read(side, first, root, firstTracks[side])));
  }

  /**
   * Decodes a side's cells in place, from `first` on, and returns where they end.
   * @param {number} side @param {number} first @param {number} root @param {number} firstTrack
   */
  read(side, first, root, firstTrack) {
    const { earlier, track, node, samples, period } = this;
    const middle = first + this.counts[side].cells;
    const end = middle + this.counts[side].waits;
    const { rest } = table("cells", side, this.columnsFrom(first));
    table("waitCells", side, this.columnsFrom(middle));
    for (let i = first; i < middle; i++) period[i] = period[i] * samples[i] + rest[i - first];
    for (let i = middle; i < end; i++) period[i] *= earlier[i] + 1;
    for (let i = first; side && i < end; i++) {
      track[i] += firstTrack;
      node[i] += root;
    }
    return end;
  }

  /** @param {number} first */
  columnsFrom(first) {
    const { slice, earlier, entering, track, node, samples, period: each } = this;
    const columns = Object.entries({ slice, earlier, entering, track, node, samples, each });
    return Object.fromEntries(columns.map(([name, column]) => [name, column.subarray(first)]));
  }

  /** The slices that a range touches. @param {TimeRange | null} range @returns {SliceRange} */
  slicesOf(range) {
    if (!range || !this.sliceNs) return { first: 0, last: Infinity };
    return { first: Math.floor(range.startNs / this.sliceNs),
      last: Math.ceil(range.endNs / this.sliceNs) - 1 };
  }

  /**
   * The time of those slices. The first also holds whatever came before the run's start.
   * @param {TimeRange | null} range @returns {TimeRange}
   */
  covered(range) {
    const { first, last } = this.slicesOf(range);
    return { startNs: first ? first * this.sliceNs : -Infinity, endNs: (last + 1) * this.sliceNs };
  }

  /**
   * The time that each side covers.
   * @param {boolean[]} isTime by track: a sample stands for the period before it
   * @returns {TimeRange[]}
   */
  extents(isTime) {
    const { slice, earlier, samples, period, track, sliceNs } = this;
    const extents = [];
    let cell = 0;
    for (const { cells, waits } of this.counts) {
      let startNs = Infinity;
      let last = -1;
      for (const firstWait = cell + cells, end = firstWait + waits; cell < end; cell++) {
        const ns = (slice[cell] - earlier[cell]) * sliceNs;
        if (slice[cell] > last) last = slice[cell];
        if (ns - period[cell] >= startNs) continue;
        const reachesBack = cell < firstWait && samples[cell] && isTime[track[cell]];
        startNs = Math.min(startNs, reachesBack ? ns - period[cell] / samples[cell] : ns);
      }
      extents.push({ startNs: Math.max(0, startNs), endNs: (last + 1) * sliceNs });
    }
    return extents;
  }

  /**
   * Adds what the chosen tracks have in a range to each node's period and samples.
   * @param {Uint8Array} chosen @param {TimeRange | null} range
   * @param {Float64Array} periods @param {Float64Array} samples
   */
  addUp(chosen, range, periods, samples) {
    const { first, last } = this.slicesOf(range);
    const { count, slice, earlier, track, node, period, samples: begun, entering } = this;
    for (let cell = 0; cell < count; cell++) {
      if (!chosen[track[cell]]) continue;
      const end = slice[cell];
      const start = end - earlier[cell];
      if (end < first || start > last) continue;
      const inside = Math.min(end, last) - Math.max(start, first) + 1;
      const each = start < end ? period[cell] / (end - start + 1) : period[cell];
      periods[node[cell]] += each * inside;
      samples[node[cell]] += begun[cell] + (start <= first ? entering[cell] : 0);
    }
  }
}
