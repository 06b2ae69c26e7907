// What pkdiff says of one event of a comparison. It judges whole recordings, not parts of them.

import { element } from "./dom.js";
import { json } from "./sections.js";
import { showBrief, showChange, showCost } from "./text.js";

/**
 * @typedef {import("./sections.js").Verdict} Verdict
 * @typedef {import("./costs.js").BySide} BySide
 */

/** @param {Verdict} [verdict] */
export const verdictBadge = (verdict) =>
  element("span", [verdict?.name ?? ""], `verdict ${verdict?.name ?? ""}`);

/** @param {Verdict | undefined} verdict @param {string} unit */
export function showInterval(verdict, unit) {
  if (!verdict || verdict.low === null || verdict.high === null || unit === "%") return "";
  return [verdict.low, verdict.high].map((end) => showChange(end, unit, showBrief)).join(" to ");
}

/** @param {BySide} costs @param {string} unit */
export const changeCells = ([cost, baseCost], unit) =>
  [showCost(baseCost, unit), showCost(cost, unit), showChange(cost - baseCost, unit)];

export class Verdicts {
  /** @param {number} event */
  constructor(event) {
    /** @type {Record<"self" | "total", Map<number, Verdict>>} by function; 0 is the whole */
    this.of = { self: new Map(), total: new Map() };
    for (const verdict of json("verdicts")) {
      if (verdict.event === event) this.of[verdict.of].set(verdict.func, verdict);
    }
  }
}
