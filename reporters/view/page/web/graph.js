// The flame graph: drawing, zooming, and moving about by mouse and keys.

import { changeColor, FUNCTION_INK, functionColor } from "./palette.js";
import { byId } from "./dom.js";
import { Tooltip } from "./tooltip.js";
import { Viewport } from "./viewport.js";

/**
 * @typedef {import("./frame.js").Frame} Frame
 * @typedef {{ text: string, muted: string, match: string }} Theme
 */

const FRAME_HEIGHT = 20;
const THINNEST_FRAME = 0.5;
const ROWS_AHEAD = 30; // laid out below the window, so that there is something to scroll to
const LEAST_FULL_CHANGE = 0.05; // of the whole: less than this is never drawn at full strength

export class Graph {
  /** @param {Frame} root @param {() => void} onDraw */
  constructor(root, onDraw) {
    this.root = this.zoomed = root;
    this.onDraw = onDraw;
    /** @type {Frame | null} the frame that the keys are on */
    this.cursor = null;
    /** @type {Uint8Array | null} for each function, whether the search matches it */
    this.matches = null;
    /** @type {Frame[][]} the frames wide enough to draw, by depth */
    this.rows = [];
    /** The change that has the strongest colour. */
    this.fullChange = 0;
    this.width = 0;
    this.tooltip = new Tooltip();
    this.view = new Viewport(byId("graph"), FRAME_HEIGHT, () => this.draw());

    const { canvas } = this.view;
    canvas.addEventListener("mousemove", (event) => this.hover(event));
    canvas.addEventListener("mouseleave", () => this.tooltip.hide());
    canvas.addEventListener("click", (event) => {
      this.cursor = null;
      this.zoom(this.frameAt(event) ?? this.zoomed);
      this.hover(event);
    });
  }

  /** Shows another tree, zoomed as nearly as it can be to the same place. @param {Frame} root */
  show(root) {
    this.zoomed = root.inverted === this.root.inverted ? root.follow(this.zoomed) : root;
    this.root = root;
    this.cursor = null;
    this.tooltip.hide();
    this.draw();
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    this.draw();
  }

  /** The frame's edges on the canvas. @param {Frame} frame */
  edges(frame) {
    const { width } = this;
    if (frame.depth <= this.zoomed.depth) return { left: 0, right: width };
    const scale = width / this.zoomed.weight;
    const left = (frame.start - this.zoomed.start) * scale;
    return { left, right: left + frame.weight * scale };
  }

  /** The least weight that is drawn. */
  get lightest() {
    return (THINNEST_FRAME * this.zoomed.weight) / this.width;
  }

  layOut() {
    this.width = this.view.width;
    const { lightest } = this;
    const deepest = Math.max(this.view.endRow, this.zoomed.depth) + ROWS_AHEAD;
    this.rows = this.zoomed.path.map((frame) => [frame]);
    for (let row = [this.zoomed]; this.rows.length < deepest;) {
      row = row.flatMap((frame) => frame.children.filter((child) => child.weight >= lightest));
      if (!row.length) break;
      this.rows.push(row);
    }
    this.fullChange = this.rows.slice(this.zoomed.depth).flat().reduce(
      (most, frame) => Math.max(most, Math.abs(frame.change)),
      (LEAST_FULL_CHANGE * this.zoomed.weight) / 2);
  }

  /** @param {Frame} frame @param {Theme} theme @returns the colours of the frame and its text */
  colors(frame, { text, muted, match }) {
    if (this.matches) return [this.matches[frame.func] ? match : muted, text];
    if (frame.costs.recording.isDiff) {
      return [changeColor(frame.change / (this.fullChange || 1)), text];
    }
    if (!frame.parent) return [muted, text];
    return [functionColor(frame.about.hue, frame.about.shade, frame.inlined), FUNCTION_INK];
  }

  /**
   * Fills the place of children too thin to draw, which would else pass for the frame's own time.
   * @param {Frame} frame @param {Theme} theme
   */
  drawThinChildren(frame, theme) {
    const { pen } = this.view;
    const scale = this.width / this.zoomed.weight;
    const top = (frame.depth + 1) * FRAME_HEIGHT;
    let weight = 0;
    pen.globalAlpha = 1;
    pen.fillStyle = theme.muted;
    frame.children.forEach((child, i, children) => {
      weight = child.weight < this.lightest ? weight + child.weight : 0;
      if (!weight || children[i + 1]?.weight < this.lightest) return;
      pen.fillRect(this.edges(child).right - weight * scale, top, weight * scale, FRAME_HEIGHT - 1);
    });
  }

  /** @param {Frame} frame @param {Theme} theme */
  drawFrame(frame, theme) {
    const { pen } = this.view;
    const [fill, ink] = this.colors(frame, theme);
    const { left, right } = this.edges(frame);
    const width = right - left - (right - left > 3 ? 1 : 0);
    const top = frame.depth * FRAME_HEIGHT;
    const gone = !frame.cost && frame.baseCost > 0;
    pen.globalAlpha = frame.depth < this.zoomed.depth ? 0.5 : 1;
    pen.fillStyle = fill;
    pen.beginPath();
    pen.roundRect(left, top, width, FRAME_HEIGHT - 1, width > 6 ? 2 : 0);
    pen.fill();
    pen.fillStyle = ink;
    pen.strokeStyle = theme.text;
    if (frame === this.cursor || (gone && width > 6)) {
      pen.setLineDash(frame === this.cursor ? [] : [3, 3]);
      pen.lineWidth = frame === this.cursor ? 2 : 1;
      pen.strokeRect(left + 0.5, top + 0.5, width - 1, FRAME_HEIGHT - 2);
    }
    const label = frame.about.name + (gone ? " (gone)" : "");
    if (width > 24) this.view.write(label, left + 5, frame.depth, width - 8);
  }

  draw() {
    this.layOut();
    this.view.begin(this.rows.length + 1);
    const [text, muted, match] = ["text", "muted", "match"].map((name) => this.view.setting(name));
    const shown = this.rows.slice(Math.max(0, this.view.firstRow - 1), this.view.endRow);
    for (const frame of shown.flat()) {
      if (frame.depth >= this.zoomed.depth) this.drawThinChildren(frame, { text, muted, match });
      this.drawFrame(frame, { text, muted, match });
    }
    this.onDraw();
  }

  /** @param {MouseEvent} event */
  frameAt(event) {
    const { x, row } = this.view.locate(event);
    return this.rows[row]?.find((frame) => {
      const { left, right } = this.edges(frame);
      return left <= x && x < right;
    });
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const frame = this.frameAt(event);
    this.view.canvas.style.cursor = frame ? "pointer" : "";
    if (frame) this.tooltip.show(frame, this.root, event.clientX, event.clientY);
    else this.tooltip.hide();
  }

  /** @param {Frame} from @param {string} key an arrow */
  neighbor(from, key) {
    if (key === "ArrowUp") return from.parent;
    if (key === "ArrowDown") {
      const below = (this.rows[from.depth + 1] ?? []).filter((frame) => frame.parent === from);
      return below.sort((left, right) => right.weight - left.weight)[0];
    }
    const row = this.rows[from.depth] ?? [];
    return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  }

  /** @param {Frame} frame */
  point(frame) {
    this.cursor = frame;
    const bottom = this.view.reveal(frame.depth);
    this.draw();
    const left = this.view.box.getBoundingClientRect().left + this.edges(frame).left;
    this.tooltip.show(frame, this.root, left, bottom - 8);
  }

  /** @param {string} key an arrow */
  moveCursor(key) {
    const from = this.cursor ?? this.zoomed;
    this.point(this.neighbor(from, key) ?? from);
  }

  zoomToCursor() {
    this.zoomed = this.cursor ?? this.zoomed;
    this.point(this.zoomed);
  }

  zoomOut() {
    this.zoomed = this.zoomed.parent ?? this.root;
    this.point(this.zoomed);
  }
}
