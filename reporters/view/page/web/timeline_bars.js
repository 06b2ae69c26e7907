// Draws how much of the event each row has over time.

/**
 * @typedef {import("./timeline_rows.js").Row} Row
 * @typedef {import("./timeline_axis.js").Axis} Axis
 */

const BIN_WIDTH = 2;

/** @param {Float64Array[]} sides */
const peak = (sides) =>
  Math.max(...sides.map((bins) => bins.reduce((most, period) => Math.max(most, period))));

/**
 * Spreads each cell over the time that it stands for.
 * @param {import("./cells.js").Cells} cells @param {Axis} axis
 * @param {boolean} reachesBack a period is the time before its sample
 * @param {Float64Array} bins @param {number} count in each row of them
 * @param {Int32Array} firstBins by track, or -1
 */
function spread(cells, { startNs, lengthNs }, reachesBack, bins, count, firstBins) {
  const { slice, earlier, period, track, sliceNs } = cells;
  const binsPerNs = count / lengthNs;
  for (let cell = 0; cell < track.length; cell++) {
    const first = firstBins[track[cell]];
    if (first < 0) continue;
    const ownNs = Math.max((earlier[cell] + 1) * sliceNs, reachesBack ? period[cell] : 0);
    const end = ((slice[cell] + 1) * sliceNs - startNs) * binsPerNs;
    const start = end - ownNs * binsPerNs;
    if (end <= 0 || start >= count) continue;
    let bin = start > 0 ? start | 0 : 0;
    if (start >= bin && end <= bin + 1) {
      bins[first + bin] += period[cell];
      continue;
    }
    for (const density = period[cell] / (end - start); bin < end && bin < count; bin++) {
      bins[first + bin] += density * (Math.min(end, bin + 1) - Math.max(start, bin));
    }
  }
}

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
   * Finds the bins that some rows lack, in one pass over the cells.
   * @param {Row} first it has the tracks of all @param {Row[]} rows @param {Axis} axis
   */
  prepare(first, rows, axis) {
    const { recording: { cells, tracks, sides }, costs: { event } } = this.selection;
    const key = [this.selection.event, first.key, axis.startNs, axis.endNs, axis.width].join();
    if (key !== this.filledFor) this.bins.clear();
    this.filledFor = key;
    const lacking = [...new Set([first, ...rows])].filter((row) =>
      row.tracks.length && !this.bins.has(row.key));
    if (!lacking.length) return;

    const count = Math.max(1, Math.floor(axis.width / BIN_WIDTH));
    const size = sides.length * count;
    const bins = new Float64Array(lacking.length * size);
    const firstBins = new Int32Array(tracks.length).fill(-1);
    lacking.forEach((row, index) => {
      for (const id of row.tracks) firstBins[id] = index * size + (tracks[id].base ? count : 0);
      this.bins.set(row.key, sides.map((_, side) =>
        bins.subarray(index * size + side * count, index * size + (side + 1) * count)));
    });
    spread(cells, axis, event.unit === "ns", bins, count, firstBins);
    // The first row has only the tracks that no other took.
    if (lacking[0] !== first) return;
    for (let at = size; at < bins.length; at++) bins[at % size] += bins[at];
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
    const isSingle = this.selection.costs.event.unit === "ns" &&
      (row.key.startsWith("thread ") || peak(sides) < 1.5 * binNs);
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
