// The timeline's controls: dragging picks a range, a click a span or a thread, and the wheel zooms.

import { byId, element, legendEntry } from "./dom.js";
import { bindKeys, bindKeysIn, describeKeys } from "./keys.js";
import { visit } from "./span_moves.js";
import { factTable, spanFacts, spanTitle } from "./span_text.js";
import { TimelinePicture } from "./timeline_picture.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./spans.js").Span} Span
 * @typedef {import("./state.js").TimeRange} TimeRange
 */

const CLICK_SLACK = 3; // pixels: a shorter drag is a click, and an edge this near is held
const ROWS_BELOW = 2; // a chosen span, which are kept in view
const ZOOM_PER_PIXEL = 1.005; // of the wheel
const LEGEND = { running: "running", runqueue: "runnable", wait: "blocked",
  uninterruptible: "uninterruptible", syscall: "system call", io: "request", call: "call",
  region: "region" };

export class Timeline {
  /** @param {import("./selection.js").Selection} selection */
  constructor(selection) {
    const { recording, state } = selection;
    this.selection = selection;
    this.state = state;
    this.spans = recording.spans;
    this.picture = new TimelinePicture(selection);
    byId("time").classList.toggle("with-spans", this.spans.count > 0);
    byId("time").classList.toggle("without-stacks", !recording.hasCode);
    byId("ends").hidden = !recording.isDiff;
    this.showLegend();
    this.listenToPointer();
    this.listenToKeys();

    const menu = /** @type {HTMLSelectElement} */ (byId("rows"));
    menu.onchange = () => state.set({ rows: menu.value });
    byId("zoom-in").onclick = () => this.zoom(0.5);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("zoom-range").onclick = () => this.zoomToRange();
    byId("tall").onclick = () => state.set({ tall: !state.view.tall });
    bindKeys({ e: () => byId("tall").click() }, "Make the timeline taller, or back");
    state.subscribe(["tall"], ({ tall }) => {
      byId("time").classList.toggle("tall", tall);
      byId("tall").setAttribute("aria-pressed", String(tall));
    });
    state.subscribe(["rows", "scope", "span"], (view) => {
      menu.value = view.rows === "cpu" ? "cpu" : "";
      this.reveal();
    });
    state.subscribe(["event", "rows", "scope", "range", "window", "span", "moment"],
      () => this.picture.draw());
  }

  showLegend() {
    const { kinds, traits, names } = this.spans;
    const states = new Set([...new Set(traits.state)].map((state) => names.states[state]));
    const present = Object.entries(LEGEND).filter(([style]) =>
      kinds.includes(style) || states.has(style));
    byId("span-legend").append(...present.map(([style, title]) =>
      legendEntry(title, `var(--${style})`)));
  }

  /** Brings the chosen span's row into view, or else the scope's. */
  reveal() {
    const { picture, picture: { chosen, rows, view } } = this;
    const { key } = this.selection.scope;
    const index = chosen ? picture.rowOf(chosen) : -1;
    const kept = Math.min(picture.cursor, rows.length - 1);
    picture.cursor = index >= 0 ? index : !key || rows[kept].key === key ? kept
      : Math.max(0, rows.findIndex((row) => row.key === key));
    view.content.style.height = `${rows.length * view.rowHeight}px`;
    if (index < 0 && !key) return;
    if (index >= 0) view.reveal(Math.min(index + ROWS_BELOW, rows.length - 1));
    view.reveal(picture.cursor);
  }

  // ---- The pointer ----

  listenToPointer() {
    const { picture, picture: { view, view: { canvas } } } = this;
    canvas.addEventListener("pointerdown", (event) => {
      const { x, row } = view.locate(event);
      if (event.button || !picture.rows[row]) return;
      picture.cursor = row;
      if (x >= picture.axis.left) this.drag(event);
      else this.toggleScope();
    });
    canvas.addEventListener("dblclick", (event) => {
      const span = this.spanAt(event);
      if (span) visit(this.selection, span);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) return;
      const { x } = view.locate(event);
      const span = this.spanAt(event);
      canvas.style.cursor = x < picture.axis.left ? "pointer"
        : this.otherEdge(x) === null ? "crosshair" : "col-resize";
      if (!span) hideTooltip();
      else {
        showTooltip([element("div", [spanTitle(span)], "name"), element("div", [], "origin"),
          factTable(spanFacts(this.spans, span))], event.clientX, event.clientY);
      }
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
  }

  /** @param {MouseEvent} event */
  spanAt(event) {
    const { axis, rows, view } = this.picture;
    const { x, row } = view.locate(event);
    return x < axis.left || !rows[row] ? null
      : this.spans.nearest(rows[row].ids, axis.timeAt(x), CLICK_SLACK * axis.pixelNs);
  }

  /** If `x` is on an edge of the range, the time of its other one. @param {number} x */
  otherEdge(x) {
    const { range } = this.state.view;
    /** @type {(ns: number) => boolean} */
    const isNear = (ns) => Math.abs(this.picture.axis.xOf(ns) - x) <= CLICK_SLACK;
    if (!range) return null;
    return isNear(range.endNs) ? range.startNs : isNear(range.startNs) ? range.endNs : null;
  }

  /** @param {PointerEvent} press */
  drag(press) {
    const { view, view: { canvas }, axis } = this.picture;
    const startX = view.locate(press).x;
    const fromNs = this.otherEdge(startX) ?? axis.timeAt(startX);
    let moved = false;
    hideTooltip();
    canvas.setPointerCapture(press.pointerId);
    canvas.onpointermove = (event) => {
      const { x } = view.locate(event);
      moved ||= Math.abs(x - startX) > CLICK_SLACK;
      const toNs = Math.max(axis.startNs, Math.min(axis.timeAt(x), axis.endNs));
      if (moved) this.select(axis.range(fromNs, toNs), press);
    };
    canvas.onpointerup = canvas.onpointercancel = ({ type }) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      if (moved || type !== "pointerup") return;
      const span = this.spanAt(press);
      if (span) this.choose(span);
      else this.select(null);
    };
  }

  /** Alone it scrolls the rows. A pinch comes as the wheel with Ctrl. @param {WheelEvent} event */
  turnWheel(event) {
    const { axis, view } = this.picture;
    const { deltaX, deltaY, ctrlKey, metaKey, shiftKey } = event;
    const zooms = ctrlKey || metaKey;
    if (!zooms && !shiftKey && Math.abs(deltaX) <= Math.abs(deltaY)) return;
    event.preventDefault();
    hideTooltip();
    const ns = axis.timeAt(Math.max(axis.left, view.locate(event).x));
    this.state.set({ window: zooms ? axis.zoomed(ZOOM_PER_PIXEL ** deltaY, ns)
      : axis.moved((deltaX || deltaY) * axis.pixelNs) }, "window");
  }

  // ---- Keys ----

  listenToKeys() {
    const { box } = this.picture.view;
    bindKeys({ "[": () => this.shift(-1), "]": () => this.shift(1) }, "Move the time range");
    bindKeys({ "-": () => this.stretch(0.5), "+": () => this.stretch(2) }, "Narrow or widen it");
    bindKeys({ w: () => this.zoom(0.5), s: () => this.zoom(2) },
      "Zoom the timeline in or out, as Ctrl and the wheel do");
    bindKeys({ a: () => this.pan(-1), d: () => this.pan(1) }, "Scroll it left or right");
    bindKeys({ z: () => this.zoomToRange() }, "Zoom it to the range, or back");
    bindKeysIn(box, {
      "ArrowUp": () => this.moveCursor(-1),
      "ArrowDown": () => this.moveCursor(1),
      "ArrowLeft": () => this.step(-1),
      "ArrowRight": () => this.step(1),
      " ": () => this.toggleScope(),
      "Enter": () => {
        const { chosen, cursor } = this.picture;
        if (chosen && this.picture.rowOf(chosen) === cursor) visit(this.selection, chosen);
        else this.toggleScope();
      },
    });
    describeKeys(["←", "↑", "↓", "→"], "In the timeline: move between spans and rows");
    describeKeys(["Enter", "Space"], "There: narrow to the span, or to the row");
    for (const type of ["focus", "blur"]) box.addEventListener(type, () => this.picture.draw());
  }

  /** @param {1 | -1} direction */
  moveCursor(direction) {
    const { picture } = this;
    picture.cursor = Math.max(0, Math.min(picture.cursor + direction, picture.rows.length - 1));
    picture.view.reveal(picture.cursor);
    picture.draw();
  }

  /**
   * Chooses the row's next span, from the chosen one or the window's edge.
   * @param {1 | -1} direction
   */
  step(direction) {
    const { axis, chosen, rows, cursor } = this.picture;
    const from = chosen ?? { startNs: direction > 0 ? axis.startNs : axis.endNs, id: -1 };
    const { ids } = rows[cursor];
    const isInRow = chosen && this.picture.rowOf(chosen) === cursor;
    const span = (!isInRow && this.spans.nearest(ids, from.startNs)) ||
      this.spans.next(ids, from, direction);
    if (!span) return;
    const isHidden = span.endNs < axis.startNs || span.startNs > axis.endNs;
    const window = isHidden ? axis.fit(span.startNs - axis.lengthNs / 2, axis.lengthNs) : undefined;
    this.choose(span, "span", window);
  }

  // ---- Changes of the view ----

  /** @param {Span} span */
  choose(span, gesture = "", window = this.state.view.window) {
    this.state.set({ span: `${span.id}`, moment: "", panel: "spans", window }, gesture);
  }

  toggleScope() {
    const { key } = this.picture.rows[this.picture.cursor];
    this.state.set({ scope: key === this.state.view.scope ? "" : key, back: "" });
  }

  /** @param {TimeRange | null} range @param {unknown} [gesture] */
  select(range, gesture) {
    this.state.set({ range, span: "", moment: "", back: "" }, gesture);
  }

  /** Keeps the chosen span or the range in its place, if it is in view. @param {number} factor */
  zoom(factor) {
    const { axis, chosen } = this.picture;
    const middles = [chosen, this.state.view.range, axis].flatMap((each) =>
      (each ? [(each.startNs + each.endNs) / 2] : []));
    const ns = middles.find((middle) => axis.startNs <= middle && middle <= axis.endNs) ?? 0;
    this.state.set({ window: axis.zoomed(factor, ns) }, "window");
  }

  /** @param {1 | -1} direction */
  pan(direction) {
    const { axis } = this.picture;
    this.state.set({ window: axis.moved((direction * axis.lengthNs) / 4) }, "window");
  }

  zoomToRange() {
    const { range, window } = this.state.view;
    const lengthNs = range ? range.endNs - range.startNs : 0;
    const fitted = range && this.picture.axis.fit(range.startNs - lengthNs / 20, lengthNs * 1.1);
    this.state.set({ window: JSON.stringify(fitted) === JSON.stringify(window) ? null : fitted });
  }

  /** Moves the range by its own length; without one, takes a tenth. @param {1 | -1} direction */
  shift(direction) {
    const { axis, whole } = this.picture;
    const { range } = this.state.view;
    if (!range) {
      this.select(axis.range(axis.startNs, axis.startNs + axis.lengthNs / 10));
      return;
    }
    const lengthNs = range.endNs - range.startNs;
    const wanted = Math.min(range.startNs + direction * lengthNs, whole.endNs - lengthNs);
    const startNs = Math.max(whole.startNs, wanted);
    this.select({ startNs, endNs: startNs + lengthNs }, "range");
    if (startNs >= axis.endNs || startNs + lengthNs <= axis.startNs) {
      this.state.set({ window: axis.moved(startNs - range.startNs) }, "range");
    }
  }

  /** @param {number} factor */
  stretch(factor) {
    const { axis } = this.picture;
    const { startNs, endNs } = this.state.view.range ?? axis;
    const [middleNs, halfNs] = [(startNs + endNs) / 2, ((endNs - startNs) * factor) / 2];
    this.select(axis.range(middleNs - halfNs, middleNs + halfNs), "range");
  }
}
