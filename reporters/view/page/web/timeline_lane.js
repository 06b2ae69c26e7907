// Draws a row's spans: those of a pixel or more one by one, and the rest as shares of each pixel.

import { JOINED } from "./spans.js";

/** @typedef {import("./timeline_rows.js").Row} Row */

/** Each has a colour in timeline.css. Within a pixel they are stacked in this order. */
export const STYLES = ["running", "runqueue", "uninterruptible", "wait", "syscall", "io", "call",
  "region", JOINED];

const WAIT_STYLE = STYLES.indexOf("wait");
const NARROWEST = 1.5; // pixels, of a span that is drawn by itself
const LOWEST_SHARE = 3; // pixels, so that a rare span shows
const LABEL_ROOM = 28;
const PARTIAL_ALPHA = 0.55;

export class LanePainter {
  /** @param {import("./spans.js").Spans} spans @param {import("./viewport.js").Viewport} view */
  constructor(spans, view) {
    this.spans = spans;
    this.view = view;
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
   * @param {Row} row @param {import("./timeline_axis.js").Axis} axis
   * @param {number} top @param {number} height
   */
  draw(row, axis, top, height) {
    const { view, spans, styleOfTraits } = this;
    const { start, duration, traitsOf } = spans;
    const { startNs, endNs, pixelNs } = axis;
    const { ids } = row;
    const pixels = Math.ceil(axis.width) + 1;
    const shares = new Float32Array(pixels * STYLES.length);
    const colors = STYLES.map((style) => view.setting(style));
    const wide = [];
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      if (start[id] > endNs || start[id] + duration[id] < startNs) continue;
      const width = duration[id] / pixelNs;
      if (width >= NARROWEST) {
        wide.push(id);
        continue;
      }
      const x = Math.max(0, start[id] - startNs) / pixelNs;
      const pixel = Math.floor(x);
      const own = Math.min(width, pixel + 1 - x);
      const at = pixel * STYLES.length + styleOfTraits[traitsOf[id]];
      shares[at] += own + 1e-9;
      if (pixel + 1 < pixels) shares[at + STYLES.length] += width - own;
    }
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
