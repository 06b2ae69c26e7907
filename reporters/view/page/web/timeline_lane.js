// Draws a row's spans: those of a pixel or more one by one, and the rest as shares of each pixel.

import { JOINED } from "./spans.js";

/**
 * @typedef {import("./timeline_rows.js").Row} Row
 * @typedef {import("./timeline_axis.js").Axis} Axis
 */

/** Each has a colour in timeline.css. Within a pixel they are stacked in this order. */
const STYLES = ["running", "runqueue", "uninterruptible", "wait", "syscall", "io", "call",
  "region", JOINED];

const WAIT_STYLE = STYLES.indexOf("wait");
const NARROWEST = 1.5; // pixels, of a span that is drawn by itself
const LOWEST_SHARE = 3; // pixels, so that a rare span shows
const TRACE = 1e-9; // of a pixel, for a span of no length
const MOST_KEPT = 100; // rows
const LABEL_ROOM = 28;
const PARTIAL_ALPHA = 0.55;

export class LanePainter {
  /** @param {import("./spans.js").Spans} spans @param {import("./viewport.js").Viewport} view */
  constructor(spans, view) {
    this.spans = spans;
    this.view = view;
    this.dividedFor = "";
    /** @type {Map<Uint32Array, { wide: number[], shares: Float32Array }>} by a row's ids */
    this.divided = new Map();
    const { traits, names } = spans;
    this.styleOfTraits = Uint8Array.from({ length: traits.count }, (_, row) =>
      STYLES.indexOf(names.states[traits.state[row]] === "uninterruptible" ? "uninterruptible"
        : spans.kindOf(row)));
  }

  /** @param {number} id @param {Row} row */
  label(id, { holds }) {
    const { spans } = this;
    const traits = spans.traitsOf[id];
    const kind = spans.kindOf(traits);
    if (kind === "runqueue") return "runnable";
    if (kind === "running") return holds === "turns" ? spans.nameOf(traits) : kind;
    return kind === JOINED ? "brief spans" : spans.nameOf(traits);
  }

  /**
   * Parts the spans in view into those that are wide, and the shares of the others.
   * @param {Uint32Array} ids @param {Axis} axis
   */
  divide(ids, { startNs, endNs, pixelNs, width: plotWidth }) {
    const { styleOfTraits, spans: { start, duration, traitsOf } } = this;
    const styles = STYLES.length;
    const shares = new Float32Array((Math.ceil(plotWidth) + 2) * styles);
    const pixelsPerNs = 1 / pixelNs;
    const wide = [];
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      if (start[id] > endNs || start[id] + duration[id] < startNs) continue;
      const width = duration[id] * pixelsPerNs;
      if (width >= NARROWEST) {
        wide.push(id);
        continue;
      }
      const x = start[id] > startNs ? (start[id] - startNs) * pixelsPerNs : 0;
      const pixel = x | 0;
      const beyond = x + width - pixel - 1;
      const at = pixel * styles + styleOfTraits[traitsOf[id]];
      shares[at] += (beyond > 0 ? width - beyond : width) + TRACE;
      if (beyond > 0) shares[at + styles] += beyond;
    }
    return { wide, shares };
  }

  /** @param {Row} row @param {Axis} axis @param {number} top @param {number} height */
  draw(row, axis, top, height) {
    const { view, spans, styleOfTraits } = this;
    const { start, duration, traitsOf } = spans;
    const { startNs, endNs } = axis;
    const key = [startNs, endNs, axis.width].join();
    if (key !== this.dividedFor || this.divided.size > MOST_KEPT) this.divided.clear();
    this.dividedFor = key;
    const { wide, shares } = this.divided.get(row.ids) ?? this.divide(row.ids, axis);
    this.divided.set(row.ids, { wide, shares });
    const colors = STYLES.map((style) => view.setting(style));
    const ink = view.setting("span-ink");
    const textRow = (top + height / 2 + 0.5) / view.rowHeight - 0.5;
    for (const id of wide) {
      const left = axis.xOf(Math.max(start[id], startNs));
      const width = axis.xOf(Math.min(start[id] + duration[id], endNs)) - left;
      view.pen.fillStyle = colors[styleOfTraits[traitsOf[id]]];
      view.pen.globalAlpha = spans.traits.partial[traitsOf[id]] ? PARTIAL_ALPHA : 1;
      view.pen.fillRect(left, top, row.holds !== "states" && width > 4 ? width - 1 : width, height);
      view.pen.globalAlpha = 1;
      if (width < LABEL_ROOM) continue;
      view.pen.fillStyle = ink;
      view.write(this.label(id, row), left + 3, textRow, width - 6);
    }
    this.drawShares(shares, colors, axis.left, top, height);
  }

  /**
   * @param {Float32Array} shares of each pixel, by style @param {string[]} colors
   * @param {number} left @param {number} top @param {number} height
   */
  drawShares(shares, colors, left, top, height) {
    const { pen } = this.view;
    const stacked = new Float32Array(shares.length / STYLES.length);
    colors.forEach((color, style) => {
      pen.fillStyle = color;
      for (let pixel = 0; pixel < stacked.length; pixel++) {
        const share = shares[pixel * STYLES.length + style];
        if (!share) continue;
        const wanted = Math.max(style === WAIT_STYLE ? 0 : LOWEST_SHARE, share * height);
        const size = Math.min(height - stacked[pixel], wanted);
        stacked[pixel] += size;
        pen.fillRect(left + pixel, top + height - stacked[pixel], 1, size);
      }
    });
  }
}
