// One drawing of the graph, and its legend.

import { byId, legendEntry } from "./dom.js";
import { changeColor, FUNCTION_INK, functionColor } from "./palette.js";
import { showBrief, showChange } from "./text.js";

/** @typedef {import("./frame.js").Frame} Frame */

const LEAST_FULL_CHANGE = 0.05; // of the whole: less than this is never drawn at full strength
const CHARACTER_WIDTH = 6;
const LEAST_STRENGTH = 0.15; // of a sure change, so that it is told from none

export class Painter {
  /** @param {import("./graph.js").Graph} graph laid out */
  constructor(graph) {
    const { view, selection, rows, zoomed } = graph;
    this.graph = graph;
    this.recording = selection.recording;
    this.verdicts = selection.verdicts;
    this.matches = selection.matches.marked;
    this.chosen = selection.chosen;
    this.text = view.setting("text");
    this.muted = view.setting("muted");
    this.match = view.setting("match");
    this.accent = view.setting("accent");
    /** The change that has the strongest colour. */
    this.fullChange = (this.recording.isDiff ? rows.slice(zoomed.depth).flat() : []).reduce(
      (most, frame) => Math.max(most, Math.abs(this.sureChange(frame))),
      (LEAST_FULL_CHANGE * zoomed.weight) / 2);
  }

  /** Its change, if pkdiff finds that its function changed that way. @param {Frame} frame */
  sureChange(frame) {
    const { self, total } = this.verdicts.of;
    if (this.recording.about.byShare) return frame.change;
    // All of an inverted stack is the own cost of its first function.
    let first = frame;
    while (frame.inverted && first.parent?.parent) first = first.parent;
    const direction = Math.sign(frame.change);
    const isSure = self.get(first.func)?.direction === direction ||
      (!frame.inverted && total.get(frame.func)?.direction === direction);
    return isSure ? frame.change : 0;
  }

  /** @param {Frame} frame @returns the colours of the frame and its text */
  colors(frame) {
    const { text, muted, matches, recording } = this;
    if (matches) return [matches[frame.func] ? this.match : muted, text];
    if (frame.depth < this.graph.zoomed.depth) return [muted, text];
    if (recording.isDiff) {
      const change = this.sureChange(frame) / (this.fullChange || 1);
      const { byShare } = recording.about;
      const strength = Math.max(byShare ? 0 : LEAST_STRENGTH, Math.abs(change));
      return [changeColor(Math.sign(change) * strength, byShare), text];
    }
    const { hue, shade, kind } = frame.about;
    if (!frame.parent || kind === "process") return [muted, text];
    return [functionColor(hue, shade, frame.inlined), FUNCTION_INK];
  }

  /**
   * Fills the place of children too thin to draw, which would else pass for the frame's own time.
   * @param {Frame} frame
   */
  paintThinChildren(frame) {
    const { graph } = this;
    const { lightest, view: { pen, rowHeight } } = graph;
    const scale = graph.width / graph.zoomed.weight;
    const top = (frame.depth + 1) * rowHeight;
    let weight = 0;
    pen.fillStyle = this.muted;
    frame.children.forEach((child, i, children) => {
      weight = child.weight < lightest ? weight + child.weight : 0;
      if (!weight || children[i + 1]?.weight < lightest) return;
      pen.fillRect(graph.edges(child).right - weight * scale, top, weight * scale, rowHeight - 1);
    });
  }

  /** @param {Frame} frame */
  paintFrame(frame) {
    const { view, cursor } = this.graph;
    const { pen, rowHeight } = view;
    const [fill, ink] = this.colors(frame);
    const { left, right } = this.graph.edges(frame);
    const width = right - left - (right - left > 3 ? 1 : 0);
    const top = frame.depth * rowHeight;
    pen.fillStyle = fill;
    if (width > 6) {
      pen.beginPath();
      pen.roundRect(left, top, width, rowHeight - 1, 2);
      pen.fill();
    } else {
      pen.fillRect(left, top, width, rowHeight - 1);
    }
    const gone = !frame.cost && frame.baseCost > 0;
    const isMarked = frame === cursor || (frame.func > 0 && frame.func === this.chosen);
    if (isMarked || (gone && width > 6)) {
      const inset = isMarked ? 1 : 0.5;
      pen.strokeStyle = isMarked && frame !== cursor ? this.accent : this.text;
      pen.lineWidth = 2 * inset;
      pen.setLineDash(isMarked ? [] : [3, 3]);
      pen.strokeRect(left + inset, top + inset, width - 2 * inset, rowHeight - 1 - 2 * inset);
    }
    if (width <= 24) return;
    pen.fillStyle = ink;
    const { name, brief } = frame.about;
    const label = brief && name.length * CHARACTER_WIDTH > width ? brief : name;
    view.write(label + (gone ? " (gone)" : ""), left + 5, frame.depth, width - 8);
  }

  legend() {
    const { isDiff, about: { legend, byShare } } = this.recording;
    if (this.matches) return [legendEntry("matched", this.match)];
    if (!isDiff) return legend.map(({ name, hue }) => legendEntry(name, functionColor(hue, 4)));
    const names = byShare ? ["less", "same", "more"] : ["faster", "unclear", "slower"];
    return names.map((name, i) => {
      const most = showChange((i - 1) * this.fullChange, this.graph.root.costs.unit, showBrief);
      return legendEntry(i === 1 ? name : `${name}, to ${most}`, changeColor(i - 1, byShare));
    });
  }

  paint() {
    const { view, rows, zoomed, width } = this.graph;
    for (const frame of rows.slice(Math.max(0, view.firstRow - 1), view.endRow).flat()) {
      if (frame.depth >= zoomed.depth) this.paintThinChildren(frame);
      this.paintFrame(frame);
    }
    view.pen.fillStyle = view.setting("quiet");
    if (!zoomed.weight) view.write("Nothing here is in view.", 5, rows.length, width);
    byId("legend").replaceChildren(...this.legend());
  }
}
