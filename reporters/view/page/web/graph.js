// The flame graph: drawing, zooming, and moving about by mouse and keys.

import { byId } from "./dom.js";
import { Frame } from "./frame.js";
import { describeFrame } from "./frame_tooltip.js";
import { bindKeysIn, describeKeys } from "./keys.js";
import { Painter } from "./painter.js";
import { SELECTING } from "./selection.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { Viewport } from "./viewport.js";
import { readZoom, zoomTo } from "./zoom.js";

const FRAME_HEIGHT = 20;
const THINNEST_FRAME = 0.5;
const READABLE_FRAME = 60;
const ROWS_AHEAD = 30; // laid out below the window, so that there is something to scroll to
const ARROWS = ["ArrowLeft", "ArrowUp", "ArrowDown", "ArrowRight"];

export class Graph {
  /** @param {import("./selection.js").Selection} selection */
  constructor(selection) {
    this.selection = selection;
    this.root = this.zoomed = this.findRoot();
    /** @type {Frame | null} the frame that the keys are on */
    this.cursor = null;
    /** @type {Frame[][]} the frames wide enough to draw, by depth */
    this.rows = [];
    this.width = 0;
    this.view = new Viewport(byId("graph"), FRAME_HEIGHT, () => this.draw());
    this.listen();
    selection.state.subscribe(
      [...SELECTING, "inverted", "zoom", "invertedZoom", "search", "chosen"], () => this.update());
  }

  listen() {
    const { box, canvas } = this.view;
    canvas.addEventListener("mousemove", (event) => this.hover(event));
    canvas.addEventListener("mouseleave", hideTooltip);
    canvas.addEventListener("click", (event) => {
      const frame = this.frameAt(event);
      this.cursor = null;
      if (frame) this.zoom(frame);
      this.hover(event);
    });
    box.addEventListener("blur", hideTooltip);
    bindKeysIn(box, {
      Enter: () => this.zoomByKey(this.cursor ?? this.zoomed),
      Backspace: () => this.zoomByKey(this.zoomed.parent ?? this.root),
      ...Object.fromEntries(ARROWS.map((key) => [key, () => this.moveCursor(key)])),
    });
    // Arrows and Backspace come to the graph from wherever they have no meaning.
    addEventListener("keydown", (event) => {
      const { key, target } = event;
      const isIdle = target === document.body ||
        (target instanceof HTMLButtonElement && target.closest("header, nav, #selection"));
      if (isIdle && [...ARROWS, "Backspace"].includes(key) && !event.altKey && !event.metaKey) {
        event.preventDefault();
        box.focus();
        box.dispatchEvent(new KeyboardEvent("keydown", { key, cancelable: true }));
      }
    });
    describeKeys(["←", "↑", "↓", "→"], "Move between frames, rows or tabs");
    describeKeys(["Enter", "Backspace"], "Zoom to the frame, or out by a level");
  }

  findRoot() {
    const { selection } = this;
    const { inverted } = selection.state.view;
    const within = readZoom(selection, !inverted);
    const needs = /** @type {const} */ ([...SELECTING, inverted ? "zoom" : "invertedZoom"]);
    return selection.keep(`root ${inverted}`, needs, () => {
      const { costs, tree } = selection;
      return Frame.root(within.length ? costs.only(tree.markAlong(within, !inverted)) : costs,
        inverted);
    });
  }

  update() {
    const root = this.findRoot();
    if (root !== this.root) this.cursor = null;
    if (root.inverted !== this.root.inverted) this.view.box.scrollTop = 0;
    const before = this.zoomed;
    this.root = root;
    this.zoomed = root.follow(readZoom(this.selection, root.inverted));
    hideTooltip();
    if (this.zoomed.depth === before.depth) this.draw();
    else this.scrollTo(this.zoomed);
  }

  /** Zooms to a frame, and chooses a function. @param {Frame} frame */
  zoom(frame, chosen = frame.func, gesture = "") {
    const { selection } = this;
    selection.state.set(
      { ...zoomTo(selection, frame.way), chosen: selection.functions.keyOf(chosen) }, gesture);
  }

  /** @param {Frame} frame */
  zoomByKey(frame) {
    this.zoom(frame);
    this.point(this.zoomed);
  }

  /** Chooses a function, and zooms only as far as it takes to read it. @param {number} func */
  reveal(func) {
    const frame = this.root.find(func);
    if (!frame) {
      this.selection.choose(func, "reveal");
      return;
    }
    const widest = (frame.weight * this.width) / READABLE_FRAME;
    const fitting = frame.path.filter(({ weight }) => weight <= widest);
    this.zoom(fitting.includes(this.zoomed) ? this.zoomed : fitting[0] ?? frame, func, "reveal");
    this.moveTo(frame);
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
    const deepest = Math.max(this.view.endRow, this.zoomed.depth, this.cursor?.depth ?? 0);
    this.rows = this.zoomed.path.map((frame) => [frame]);
    for (let row = [this.zoomed]; this.rows.length < deepest + ROWS_AHEAD;) {
      row = row.flatMap((frame) => frame.children.filter((child) => child.weight >= lightest));
      if (!row.length) break;
      this.rows.push(row);
    }
  }

  draw() {
    this.layOut();
    this.view.begin(this.rows.length + 1);
    new Painter(this).paint();
  }

  /** It may be too thin to draw, in the strip that stands for those. @param {MouseEvent} event */
  frameAt(event) {
    const { x, row } = this.view.locate(event);
    /** @param {Frame} frame */
    const isHit = (frame) => {
      const { left, right } = this.edges(frame);
      return left <= x && x < right;
    };
    return this.rows[row]?.find(isHit) ?? this.rows[row - 1]?.find(isHit)?.children.find(isHit);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const frame = this.frameAt(event);
    this.view.canvas.style.cursor = frame ? "pointer" : "";
    if (frame) showTooltip(describeFrame(frame, this.selection), event.clientX, event.clientY);
    else hideTooltip();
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

  /** @param {Frame} frame @returns its bottom edge in the window */
  scrollTo(frame) {
    this.draw();
    const { scrollTop } = this.view.box;
    const bottom = this.view.reveal(frame.depth);
    if (this.view.box.scrollTop !== scrollTop) this.draw();
    return bottom;
  }

  /**
   * Puts the cursor on a frame. A narrow page is taller than the window, so that scrolls too.
   * @param {Frame} frame @returns its bottom edge in the window
   */
  moveTo(frame) {
    this.cursor = frame;
    const bottom = this.scrollTo(frame);
    const beyond = Math.max(0, bottom + FRAME_HEIGHT - innerHeight) +
      Math.min(0, bottom - FRAME_HEIGHT);
    const before = scrollY;
    scrollBy(0, beyond);
    return bottom - (scrollY - before);
  }

  /** @param {Frame} frame */
  point(frame) {
    const bottom = this.moveTo(frame);
    const left = this.view.box.getBoundingClientRect().left + this.edges(frame).left;
    showTooltip(describeFrame(frame, this.selection), left, bottom - 8);
  }

  /** @param {string} key an arrow */
  moveCursor(key) {
    const from = this.cursor && this.rows[this.cursor.depth]?.includes(this.cursor)
      ? this.cursor : this.zoomed;
    const frame = this.neighbor(from, key) ?? from;
    this.selection.choose(frame.func, "cursor");
    this.point(frame);
  }
}
