// The stretch of time that the timeline shows, and where each instant of it lies.

import { element } from "./dom.js";
import { showTime } from "./text.js";

/** @typedef {import("./state.js").TimeRange} TimeRange */

const FEWEST_SLICES = 20;
const BRIEFEST_NS = 100;
const DIGIT_WIDTH = 6.5; // of a tick's label
const TICK_GAP = 24;
const MOST_TICKS = 12;
const ZERO_SLACK = 3; // pixels

export class Axis {
  /**
   * @param {TimeRange} whole @param {TimeRange | null} window a part of it, or null for all
   * @param {number} sliceNs @param {number} left @param {number} width in pixels
   */
  constructor(whole, window, sliceNs, left, width) {
    this.whole = whole;
    this.sliceNs = sliceNs;
    this.left = left;
    this.width = width;
    const shown = (window && this.fit(window.startNs, window.endNs - window.startNs)) ?? whole;
    this.startNs = shown.startNs;
    this.endNs = shown.endNs;
    this.lengthNs = shown.endNs - shown.startNs;
    this.pixelNs = this.lengthNs / width;
  }

  /**
   * A window that lies in the whole, or null if it is all.
   * @param {number} startNs @param {number} lengthNs
   */
  fit(startNs, lengthNs) {
    const { whole } = this;
    const length = Math.round(Math.max(lengthNs, BRIEFEST_NS));
    if (length >= whole.endNs - whole.startNs) return null;
    const start = Math.max(whole.startNs, Math.min(Math.round(startNs), whole.endNs - length));
    return { startNs: start, endNs: start + length };
  }

  /** @param {number} factor of the length @param {number} ns what stays in its place */
  zoomed(factor, ns) {
    const lengthNs = Math.max(this.lengthNs * factor, BRIEFEST_NS);
    return this.fit(ns - ((ns - this.startNs) * lengthNs) / this.lengthNs, lengthNs);
  }

  /** @param {number} ns */
  moved(ns) {
    return this.fit(this.startNs + ns, this.lengthNs);
  }

  /** @param {number} ns */
  xOf(ns) {
    return this.left + (ns - this.startNs) / this.pixelNs;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.startNs + (x - this.left) * this.pixelNs;
  }

  /**
   * The range between two times. Its ends are whole slices, and no finer than it takes.
   * @param {number} oneNs @param {number} otherNs
   */
  range(oneNs, otherNs) {
    const { whole, sliceNs } = this;
    const fineNs = Math.min(this.pixelNs, Math.abs(oneNs - otherNs) / FEWEST_SLICES);
    const stepNs = Math.max(sliceNs, 10 ** Math.floor(Math.log10(fineNs)));
    /** @type {(ns: number) => number} */
    const snap = (ns) =>
      Math.max(whole.startNs, Math.min(Math.round(ns / stepNs) * stepNs, whole.endNs));
    const startNs = Math.min(snap(Math.min(oneNs, otherNs)), whole.endNs - sliceNs);
    return { startNs, endNs: Math.max(snap(Math.max(oneNs, otherNs)), startNs + sliceNs) };
  }

  /** As many round times as have room for their labels. */
  ticks() {
    for (let decade = 10 ** Math.max(0, Math.floor(Math.log10(this.pixelNs))); ; decade *= 10) {
      for (const stepNs of [decade, 2 * decade, 5 * decade]) {
        const last = Math.floor(this.endNs / stepNs);
        const letters = Math.max(...[last, last - 1].map((at) => showTime(at * stepNs, 15).length));
        const room = Math.max(letters * DIGIT_WIDTH + TICK_GAP, this.width / MOST_TICKS);
        if (stepNs / this.pixelNs < room) continue;
        // The first sample comes a little after the run's start, which still gets its mark.
        const first = this.xOf(0) > this.left - ZERO_SLACK ? 0 : Math.ceil(this.startNs / stepNs);
        return Array.from({ length: Math.max(1, last - first + 1) }, (_, index) =>
          this.tick(last < first ? this.startNs : (first + index) * stepNs));
      }
    }
  }

  /** Its label is left out where it would be cut off. @param {number} ns */
  tick(ns) {
    const text = ns ? showTime(ns, 15) : "0";
    const x = Math.max(0, this.xOf(ns) - this.left);
    const tick = element("span", [x + text.length * DIGIT_WIDTH < this.width ? text : ""]);
    tick.style.left = `${x}px`;
    return tick;
  }
}
