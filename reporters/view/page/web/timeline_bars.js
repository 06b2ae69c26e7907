// Draws how much of the event each row has over time.

/**
 * @typedef {import("./timeline_rows.js").Row} Row
 * @typedef {import("./timeline_axis.js").Axis} Axis
 */

const BIN_WIDTH = 2;

/** @param {Float64Array[]} sides */
const peak = (sides) => Math.max(...sides.map((bins) => Math.max(...bins)));

export class BarPainter {
  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./viewport.js").Viewport} view
   */
  constructor(selection, view) {
    this.selection = selection;
    this.view = view;
    this.filledFor = "";
    /** @type {Map<string, Float64Array[]>} by a row's key: each side's period in each bin */
    this.bins = new Map();
  }

  /**
   * Finds the bins that some rows lack.
   * @param {Row} first of all @param {Row[]} rows @param {Axis} axis
   */
  prepare(first, rows, axis) {
    const key = [this.selection.event, axis.startNs, axis.endNs, axis.width].join();
    if (key !== this.filledFor) this.bins.clear();
    this.filledFor = key;
    for (const some of [[first], rows]) {
      const lacking = some.filter((row) => row.tracks.length && !this.bins.has(row.key));
      if (lacking.length) this.fill(lacking, axis);
    }
  }

  /** Spreads each cell over the time that it stands for. @param {Row[]} rows @param {Axis} axis */
  fill(rows, axis) {
    const { recording: { cells, tracks, sides }, costs: { event } } = this.selection;
    const { slice, earlier, period, track, sliceNs } = cells;
    const count = Math.max(1, Math.floor(axis.width / BIN_WIDTH));
    const all = new Float64Array(rows.length * sides.length * count);
    const firstBins = new Int32Array(tracks.length).fill(-1);
    rows.forEach((row, index) => {
      const at = index * sides.length * count;
      for (const id of row.tracks) firstBins[id] = at + (tracks[id].base ? count : 0);
      this.bins.set(row.key, sides.map((_, side) =>
        all.subarray(at + side * count, at + (side + 1) * count)));
    });
    const reachesBack = event.unit === "ns" && !event.waits && !event.traced;
    const binsPerNs = count / axis.lengthNs;
    for (let cell = 0; cell < cells.count; cell++) {
      const first = firstBins[track[cell]];
      if (first < 0) continue;
      const lengthNs = Math.max((earlier[cell] + 1) * sliceNs, reachesBack ? period[cell] : 0);
      const length = lengthNs * binsPerNs;
      const end = ((slice[cell] + 1) * sliceNs - axis.startNs) * binsPerNs;
      const start = end - length;
      const density = period[cell] / length;
      for (let bin = Math.max(0, Math.floor(start)); bin < end && bin < count; bin++) {
        all[first + bin] += density * (Math.min(end, bin + 1) - Math.max(start, bin));
      }
    }
  }

  /**
   * A full bar is the first row's peak, which for a single thread or CPU need not be more than all
   * of a bin's time. In a comparison the baseline has the upper half.
   * @param {Row} row @param {Row} first @param {Axis} axis
   * @param {{ top: number, height: number, color: string }} band
   */
  draw(row, first, axis, { top, height, color }) {
    const { pen } = this.view;
    const sides = row.tracks.length ? this.bins.get(row.key) : undefined;
    if (!sides) return;
    const binNs = axis.lengthNs / sides[0].length;
    const isSingle = this.selection.costs.event.unit === "ns" && peak(sides) < 1.5 * binNs;
    const full = Math.min(peak(this.bins.get(first.key) ?? sides), isSingle ? binNs : Infinity);
    const width = axis.width / sides[0].length;
    sides.forEach((bins, side) => {
      const room = height / sides.length;
      const floor = top + height - side * room;
      pen.fillStyle = side ? this.view.setting("base-bar") : color;
      pen.beginPath();
      bins.forEach((period, bin) => {
        const size = Math.max(1, Math.min(1, period / full) * room);
        if (period) pen.rect(axis.left + bin * width, floor - size, width, size);
      });
      pen.fill();
    });
  }
}
