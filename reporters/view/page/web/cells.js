// Samples and waits by slice of time, and what a range of time holds of them.

import { table } from "./sections.js";
import { showSeconds } from "./text.js";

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
    const tables = roots.map((_, side) =>
      ({ cells: table("cells", side), waits: table("waitCells", side) }));
    this.sliceNs = sliceNs;
    this.count = tables.reduce((sum, { cells, waits }) => sum + cells.count + waits.count, 0);
    this.slice = new Float64Array(this.count);
    this.earlier = new Float64Array(this.count);
    this.entering = new Uint32Array(this.count);
    this.track = new Uint32Array(this.count);
    this.node = new Uint32Array(this.count);
    this.samples = new Float64Array(this.count);
    this.period = new Float64Array(this.count);
    this.counts = tables.map(({ cells, waits }) => ({ cells: cells.count, waits: waits.count }));

    let first = 0;
    tables.forEach(({ cells, waits }, side) => {
      for (let i = 0; i < cells.count; i++) {
        this.period[first + i] = cells.samples[i] * cells.each[i] + cells.rest[i];
      }
      this.earlier.set(waits.earlier, first + cells.count);
      this.entering.set(waits.entering, first + cells.count);
      this.period.set(waits.period, first + cells.count);
      for (const { count, slice, samples, track, node } of [cells, waits]) {
        this.slice.set(slice, first);
        this.samples.set(samples, first);
        for (let i = 0; i < count; i++) {
          this.track[first + i] = firstTracks[side] + track[i];
          this.node[first + i] = roots[side] + node[i];
        }
        first += count;
      }
    });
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
    let cell = 0;
    return this.counts.map(({ cells, waits }) => {
      let [startNs, endNs] = [Infinity, 0];
      for (const firstWait = cell + cells, end = firstWait + waits; cell < end; cell++) {
        const ns = (slice[cell] - earlier[cell]) * sliceNs;
        const reachesBack = cell < firstWait && samples[cell] && isTime[track[cell]];
        startNs = Math.min(startNs, reachesBack ? ns - period[cell] / samples[cell] : ns);
        endNs = Math.max(endNs, (slice[cell] + 1) * sliceNs);
      }
      return { startNs: Math.max(0, startNs), endNs };
    });
  }

  /**
   * Adds what the chosen tracks have in a range to each node's period and samples.
   * @param {Uint8Array} chosen @param {TimeRange | null} range
   * @param {Float64Array} periods @param {Float64Array} samples
   */
  addUp(chosen, range, periods, samples) {
    const { first, last } = this.slicesOf(range);
    for (let cell = 0; cell < this.count; cell++) {
      const end = this.slice[cell];
      const start = end - this.earlier[cell];
      if (!chosen[this.track[cell]] || end < first || start > last) continue;
      const inside = Math.min(end, last) - Math.max(start, first) + 1;
      periods[this.node[cell]] += (this.period[cell] / (end - start + 1)) * inside;
      samples[this.node[cell]] += this.samples[cell] + (start <= first ? this.entering[cell] : 0);
    }
  }

  /**
   * The option that selects exactly what addUp() does.
   * @param {TimeRange | null} range
   * @param {boolean} ofWaits they are cut at the range's end, where an instant would be included
   */
  option(range, ofWaits) {
    if (!range || !this.sliceNs) return "";
    const { first, last } = this.slicesOf(range);
    const sliceNs = BigInt(this.sliceNs);
    const start = first ? `+${showSeconds(BigInt(first) * sliceNs)}` : "";
    return `--time ${start},+${showSeconds(BigInt(last + 1) * sliceNs - (ofWaits ? 0n : 1n))}`;
  }
}
