// Activity over time, a row for each thread or CPU. Dragging picks a range of slices.

import { byId, element } from "./dom.js";
import { bindKeys } from "./keys.js";
import { EVERYTHING } from "./scopes.js";
import { showTime } from "./text.js";
import { Viewport } from "./viewport.js";

/**
 * @typedef {import("./cells.js").SliceRange} SliceRange
 * @typedef {{ key: string, label: string, tracks: number[] }} Row
 */

const ROW_HEIGHT = 22;
const BIN_WIDTH = 2;
const TICK_SPACING = 110;
const CLICK_SLACK = 3; // a drag of fewer pixels is a click

export class Timeline {
  /** @param {import("./selection.js").Selection} selection */
  constructor(selection) {
    const { recording, state } = selection;
    this.recording = recording;
    this.state = state;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Float64Array[]} each row's period in each bin, found when the row first shows */
    this.bins = [];
    this.periodIsTime = false;
    this.span = this.findSpan();
    this.view = new Viewport(byId("timeline"), ROW_HEIGHT, () => this.draw());
    this.labelWidth = parseFloat(this.view.setting("labels"));

    const { canvas } = this.view;
    canvas.addEventListener("pointerdown", (event) => {
      const { x, row } = this.view.locate(event);
      if (event.button) return;
      if (x >= this.labelWidth) this.drag(event);
      else if (this.rows[row]) {
        const { key } = this.rows[row];
        state.set({ scope: key === state.view.scope ? "" : key });
      }
    });
    canvas.addEventListener("mousemove", (event) => {
      canvas.style.cursor = this.view.locate(event).x < this.labelWidth ? "pointer" : "crosshair";
    });

    byId("time").hidden = !recording.about.sliceNs;
    if (!recording.about.sliceNs) return;
    const menu = /** @type {HTMLSelectElement} */ (byId("rows"));
    menu.addEventListener("change", () => state.set({ rows: menu.value }));
    state.subscribe(["event", "rows"], (view) => {
      menu.value = view.rows === "cpu" ? "cpu" : "";
      const { event, scopes: { names, threads, cpus } } = selection;
      const rows = menu.value ? cpus : threads.length ? threads : names;
      const { tracks } = recording;
      const all = [...tracks.keys()].filter((track) => tracks[track].event === event);
      this.setRows(rows.length === 1 ? rows : [{ ...EVERYTHING, tracks: all }, ...rows],
        recording.events[event]?.unit === "ns");
    });
    state.subscribe(["event", "rows", "scope", "range"], () => this.draw());
    bindKeys({ "[": () => this.shift(-1), "]": () => this.shift(1) }, "Move the time range");
    bindKeys({ "-": () => this.stretch(0.5), "+": () => this.stretch(2) }, "Narrow or widen it");
  }

  get range() {
    const { range } = this.state.view;
    return range && this.recording.cells.slicesOf(range);
  }

  /** The slices that cells cover, a period of time reaching back from its sample. */
  findSpan() {
    const { cells, tracks, about } = this.recording;
    const events = tracks.map((track) => this.recording.events[track.event]);
    const span = { first: cells.slice[0] ?? 0, last: 0 };
    for (let cell = 0; cell < cells.count; cell++) {
      const event = events[cells.track[cell]];
      let reach = cells.earlier[cell];
      if (event?.unit === "ns" && !event.waits && !event.traced) {
        reach = Math.floor(cells.period[cell] / about.sliceNs);
      }
      span.first = Math.min(span.first, Math.max(0, cells.slice[cell] - reach));
      span.last = Math.max(span.last, cells.slice[cell]);
    }
    return span;
  }

  get sliceCount() {
    return this.span.last - this.span.first + 1;
  }

  get plotWidth() {
    return Math.max(BIN_WIDTH, this.view.width - this.labelWidth - 8);
  }

  /** @param {number} slice */
  xOf(slice) {
    return this.labelWidth + ((slice - this.span.first) / this.sliceCount) * this.plotWidth;
  }

  /** @param {number} x */
  sliceAt(x) {
    return this.span.first + Math.floor(((x - this.labelWidth) / this.plotWidth) * this.sliceCount);
  }

  /** @param {Row[]} rows @param {boolean} periodIsTime */
  setRows(rows, periodIsTime) {
    this.rows = rows;
    this.periodIsTime = periodIsTime;
    this.bins = [];
  }

  /** @param {number} from @param {number} to slices @param {unknown} [gesture] */
  select(from, to, gesture) {
    /** @type {(slice: number) => number} */
    const clamp = (slice) => Math.min(this.span.last, Math.max(this.span.first, slice));
    const { sliceNs } = this.recording.about;
    const startNs = clamp(Math.min(from, to)) * sliceNs;
    const endNs = (clamp(Math.max(from, to)) + 1) * sliceNs;
    this.state.set({ range: { startNs, endNs } }, gesture);
  }

  /** @param {PointerEvent} press */
  drag(press) {
    const { canvas } = this.view;
    const startX = this.view.locate(press).x;
    let moved = false;
    canvas.setPointerCapture(press.pointerId);
    canvas.onpointermove = (event) => {
      const { x } = this.view.locate(event);
      moved ||= Math.abs(x - startX) > CLICK_SLACK;
      if (moved) this.select(this.sliceAt(startX), this.sliceAt(x), press);
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      if (!moved) this.state.set({ range: null });
    };
  }

  /** Moves the range by its own length; without one, takes a tenth. @param {1 | -1} direction */
  shift(direction) {
    const { span, range } = this;
    const length = range ? range.last - range.first + 1 : Math.ceil(this.sliceCount / 10);
    const wanted = range ? range.first + direction * length : span.first;
    const first = Math.max(span.first, Math.min(wanted, span.last + 1 - length));
    this.select(first, first + length - 1);
  }

  /** @param {number} factor */
  stretch(factor) {
    const { first, last } = this.range ?? this.span;
    const length = Math.ceil((last - first + 1) * factor);
    const start = Math.ceil((first + last + 1 - length) / 2);
    this.select(start, start + length - 1);
  }

  /**
   * Spreads each cell of a row over the time that it stands for.
   * @param {Row} row @param {number} count
   */
  fillBins(row, count) {
    const { cells, tracks, about } = this.recording;
    const inRow = new Uint8Array(tracks.length);
    for (const track of row.tracks) inRow[track] = Number(!tracks[track].base);
    const bins = new Float64Array(count);
    const binsPerSlice = count / this.sliceCount;
    for (let cell = 0; cell < cells.count; cell++) {
      if (!inRow[cells.track[cell]]) continue;
      const period = cells.period[cell];
      const length = Math.max(1, this.periodIsTime ? period / about.sliceNs : 1) * binsPerSlice;
      const end = (cells.slice[cell] + 1 - this.span.first) * binsPerSlice;
      const start = Math.max(0, end - length);
      for (let bin = Math.floor(start); bin < end && bin < count; bin++) {
        bins[bin] += (period * (Math.min(end, bin + 1) - Math.max(start, bin))) / length;
      }
    }
    return bins;
  }

  /** @param {number} row */
  binsOf(row) {
    const count = Math.floor(this.plotWidth / BIN_WIDTH);
    if (this.bins[row]?.length !== count) this.bins[row] = this.fillBins(this.rows[row], count);
    return this.bins[row];
  }

  /**
   * The period that fills a row's height: the first row's peak, which for a single thread or CPU
   * need not be more than all of a bin's time.
   * @param {number} row
   */
  fullHeight(row) {
    /** @type {(bins: Float64Array) => number} */
    const peak = (bins) => bins.reduce((most, period) => Math.max(most, period), 0);
    const binNs = (this.sliceCount * this.recording.about.sliceNs) / this.binsOf(0).length;
    const isSingle = this.periodIsTime && peak(this.binsOf(row)) < 1.5 * binNs;
    return Math.min(peak(this.binsOf(0)), isSingle ? binNs : Infinity);
  }

  /** @param {number} row */
  drawRow(row) {
    const { pen } = this.view;
    const { key, label } = this.rows[row];
    const bins = this.binsOf(row);
    const full = this.fullHeight(row);
    const chosen = key && key === this.state.view.scope;
    pen.fillStyle = this.view.setting(chosen ? "accent" : "text");
    this.view.write(label, 10, row, this.labelWidth - 16);

    const floor = (row + 1) * ROW_HEIGHT - 2;
    const width = this.plotWidth / bins.length;
    pen.fillStyle = this.view.setting("line");
    pen.fillRect(this.labelWidth, floor, this.plotWidth, 1);
    pen.fillStyle = this.view.setting(chosen && row ? "accent" : "bar");
    pen.beginPath();
    bins.forEach((period, bin) => {
      const height = Math.max(1, Math.min(1, period / full) * (ROW_HEIGHT - 6));
      if (period) pen.rect(this.labelWidth + bin * width, floor - height, width, height);
    });
    pen.fill();
  }

  /** @param {SliceRange} range */
  drawRange({ first, last }) {
    const { pen, width } = this.view;
    const [left, right] = [this.xOf(first), this.xOf(last + 1)];
    const height = this.rows.length * ROW_HEIGHT;
    pen.globalAlpha = 0.7;
    pen.fillStyle = this.view.setting("panel");
    pen.fillRect(this.labelWidth, 0, left - this.labelWidth, height);
    pen.fillRect(right, 0, width - right, height);
    pen.globalAlpha = 1;
    pen.fillStyle = this.view.setting("accent");
    pen.fillRect(left - 1, 0, 2, height);
    pen.fillRect(right - 1, 0, 2, height);
  }

  drawTicks() {
    const { sliceNs } = this.recording.about;
    const least = (this.sliceCount * sliceNs * TICK_SPACING) / this.plotWidth;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => decade * factor >= least) ?? 10);
    const ticks = [];
    const endNs = (this.span.last + 1) * sliceNs - least / 2;
    for (let ns = Math.ceil((this.span.first * sliceNs) / step) * step; ns < endNs; ns += step) {
      const tick = element("span", [ns ? showTime(ns, 12) : "0"]);
      tick.style.left = `${this.xOf(ns / sliceNs) - this.labelWidth}px`;
      ticks.push(tick);
    }
    byId("ticks").replaceChildren(...ticks);
  }

  draw() {
    if (!this.recording.about.sliceNs) return;
    this.view.begin(this.rows.length);
    const end = Math.min(this.view.endRow, this.rows.length);
    for (let row = this.view.firstRow; row < end; row++) this.drawRow(row);
    if (this.range) this.drawRange(this.range);
    this.drawTicks();
  }
}
