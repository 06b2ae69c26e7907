// A function's figures, as the tooltip and the card of the chosen one list them.

import { showCost, showShare } from "./text.js";
import { changeCells, showInterval, verdictBadge } from "./verdicts.js";

/**
 * A title and its costs. Where they are all of the function's, which verdict is theirs.
 * @typedef {[string, import("./costs.js").BySide, ("self" | "total")?]} Figure
 */

const CHANGE_HEADINGS = ["", "Base", "New", "Change", "Interval", "Verdict"];

/**
 * @param {import("./selection.js").Selection} selection @param {number} func
 * @param {Figure[]} figures
 */
export function costRows(selection, func, figures) {
  const { recording, costs: { unit, whole }, verdicts, isNarrowed } = selection;
  const rows = figures.map(([title, sums, of]) => {
    if (!recording.isDiff) return [title, showCost(sums[0], unit), showShare(sums[0], whole[0])];
    const verdict = of && verdicts.of[of].get(func);
    const judged = isNarrowed ? [] : [showInterval(verdict, unit), verdictBadge(verdict)];
    return [title, ...changeCells(sums, unit), ...judged];
  });
  return recording.isDiff ? [CHANGE_HEADINGS.slice(0, rows[0].length), ...rows] : rows;
}
