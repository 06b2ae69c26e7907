// What the timeline shows of a view: its rows, and the marks over them.

import { byId } from "./dom.js";
import { endLabel, warnOfEnds } from "./side_ends.js";
import { wakeTime } from "./span_moves.js";
import { Axis } from "./timeline_axis.js";
import { BarPainter } from "./timeline_bars.js";
import { LanePainter } from "./timeline_lane.js";
import { findRows } from "./timeline_rows.js";
import { Viewport } from "./viewport.js";

/**
 * @typedef {import("./state.js").TimeRange} TimeRange
 * @typedef {import("./spans.js").Span} Span
 */

const ROW_HEIGHT = 22;
const SPAN_HEIGHT = 14; // under the bars of its row
const RIGHT_MARGIN = 8;
const VEIL_ALPHA = 0.45; // over what is outside the range

export class TimelinePicture {
  /** @param {import("./selection.js").Selection} selection */
  constructor(selection) {
    const { cells, spans, tracks, events } = selection.recording;
    this.selection = selection;
    this.view = new Viewport(byId("timeline"), ROW_HEIGHT, () => this.draw());
    this.bars = new BarPainter(selection, this.view);
    this.lanes = new LanePainter(spans, this.view);
    this.extents = cells.extents(tracks.map(({ event }) => events[event]?.unit === "ns"));
    const all = [...this.extents, spans.extent];
    const endNs = Math.max(cells.sliceNs, ...all.map((each) => each.endNs));
    const startNs = Math.max(0, Math.min(endNs - 1, ...all.map((each) => each.startNs)));
    this.whole = cells.covered({ startNs, endNs });
    this.whole.startNs = Math.max(0, this.whole.startNs);
    /** The row that keys act on. */
    this.cursor = 0;
  }

  get rows() {
    const { selection } = this;
    return selection.keep("rows", ["event", "rows", "scope", "span"], () => findRows(selection));
  }

  get axis() {
    const { view, selection: { state, recording } } = this;
    const left = parseFloat(view.setting("labels"));
    const width = Math.max(2, view.width - left - RIGHT_MARGIN);
    return new Axis(this.whole, state.view.window, recording.about.sliceNs, left, width);
  }

  get chosen() {
    return this.selection.recording.spans.find(this.selection.state.view.span);
  }

  /** Or -1. @param {Span} span */
  rowOf({ id }) {
    return this.rows.findIndex(({ ids, holds }) =>
      (holds === "turns" ? ids.includes(id) : ids[0] <= id && id < ids[0] + ids.length));
  }

  /** Where its spans lie. @param {number} index */
  band(index) {
    const height = this.rows[index].holds === "nested" ? ROW_HEIGHT - 2 : SPAN_HEIGHT;
    return { top: (index + 1) * ROW_HEIGHT - 1 - height, height };
  }

  /** @param {number} index @param {Axis} axis */
  drawRow(index, axis) {
    const { view, rows, selection } = this;
    const { pen } = view;
    const row = rows[index];
    const isChosen = row.key !== "" && row.key === selection.scope.key;
    const isNested = row.holds === "nested";
    pen.fillStyle = view.setting(isNested ? "quiet" : isChosen ? "accent" : "text");
    // Threads often differ only in their ids, so the name is what gets cut.
    const [name, id] = row.label.split(/(?= \d+$)/);
    view.write(name, isNested ? 20 : 10, index, axis.left - (isNested ? 26 : 16), id);

    const top = index * ROW_HEIGHT;
    const color = view.setting(isChosen && index ? "accent" : "bar");
    if (row.ids.length) {
      const band = this.band(index);
      this.lanes.draw(row, axis, band.top, band.height);
      this.bars.draw(row, rows[0], axis, { top: top + 1, height: band.top - top - 1, color });
    } else {
      pen.fillStyle = view.setting("line");
      pen.fillRect(axis.left, top + ROW_HEIGHT - 2, axis.width, 1);
      this.bars.draw(row, rows[0], axis, { top: top + 4, height: ROW_HEIGHT - 6, color });
    }
  }

  /** @param {number} x @param {number} width @param {string} color @param {number} alpha */
  fillColumn(x, width, color, alpha = 1) {
    const { pen, box } = this.view;
    pen.globalAlpha = alpha;
    pen.fillStyle = this.view.setting(color);
    pen.fillRect(x, box.scrollTop, width, box.clientHeight);
    pen.globalAlpha = 1;
  }

  /** @param {TimeRange} range @param {Axis} axis */
  drawRange({ startNs, endNs }, axis) {
    const [left, right] = [startNs, endNs].map((ns) =>
      Math.max(0, Math.min(axis.xOf(ns), this.view.width + 2)));
    this.fillColumn(0, left, "panel", VEIL_ALPHA);
    this.fillColumn(right, this.view.width - right, "panel", VEIL_ALPHA);
    for (const x of [left, right]) this.fillColumn(x - 1, 2, "accent");
  }

  /** An outline, and a line to it from its waker. @param {Span} span @param {Axis} axis */
  drawChosen(span, axis) {
    const { pen, width } = this.view;
    const index = this.rowOf(span);
    if (index < 0) return;
    const { top, height } = this.band(index);
    const [left, right] = [span.startNs, span.endNs].map((ns) =>
      Math.max(0, Math.min(axis.xOf(ns), width + 2)));
    pen.strokeStyle = pen.fillStyle = this.view.setting("text");
    pen.lineWidth = 2;
    pen.strokeRect(left, top, Math.max(1, right - left), height);
    const { spans } = this.selection.recording;
    const waking = span.waker && spans.nearest(spans.statesOf(span.waker), wakeTime(span));
    const from = waking ? this.rowOf(waking) : -1;
    if (from < 0) return;
    const x = axis.xOf(wakeTime(span));
    const y = this.band(from).top + SPAN_HEIGHT / 2;
    pen.fillRect(x - 0.75, y, 1.5, top - y);
    pen.beginPath();
    pen.arc(x, y, 3.5, 0, 2 * Math.PI);
    pen.fill();
  }

  /** Marks where each side of a comparison ends, and returns their labels. @param {Axis} axis */
  drawEnds(axis) {
    return this.extents.flatMap(({ endNs }, side) => {
      if (endNs <= axis.startNs || endNs > axis.endNs) return [];
      const x = axis.xOf(endNs);
      this.fillColumn(x - 1, 1, side ? "quiet" : "bar");
      return [endLabel(side, x, axis)];
    });
  }

  drawHint() {
    const { state: { view: { range } }, costs: { event } } = this.selection;
    const warning = range ? warnOfEnds(this.extents, range) : "";
    byId("hint").classList.toggle("warning", !!warning);
    byId("hint").textContent = warning || (!range ? "Drag over the timeline to narrow the graph."
      : event.traced ? "Times are cut to the range. A call is counted where it returns." : "");
  }

  draw() {
    const { view, rows, chosen, selection: { recording, state } } = this;
    const pen = view.begin(rows.length);
    const { axis } = this;
    const end = Math.min(view.endRow, rows.length);
    this.bars.prepare(rows[0], rows.slice(view.firstRow, end), axis);
    for (let index = view.firstRow; index < end; index++) this.drawRow(index, axis);
    if (view.box.matches(":focus-visible")) {
      pen.strokeStyle = view.setting("accent");
      pen.lineWidth = 2;
      pen.strokeRect(3, this.cursor * ROW_HEIGHT + 2, axis.left - 6, ROW_HEIGHT - 4);
    }

    pen.save();
    pen.beginPath();
    pen.rect(axis.left - 1, 0, view.width, rows.length * ROW_HEIGHT);
    pen.clip();
    const { range, moment } = state.view;
    if (range) this.drawRange(recording.cells.covered(range), axis);
    if (moment) this.fillColumn(axis.xOf(Number(moment)) - 1, 2, "text");
    if (chosen) this.drawChosen(chosen, axis);
    if (recording.isDiff) byId("ends").replaceChildren(...this.drawEnds(axis));
    pen.restore();
    byId("ticks").replaceChildren(...axis.ticks());
    byId("time").style.setProperty("--plot", `${axis.width}px`);
    this.drawHint();
  }
}
