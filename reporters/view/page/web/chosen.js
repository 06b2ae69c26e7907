// The card of the chosen function, from which it can be focused on or hidden.

import { originOf } from "./columns.js";
import { byId, figures } from "./dom.js";
import { bindKeys } from "./keys.js";
import { SELECTING } from "./selection.js";
import { showCost, showShare } from "./text.js";
import { CHANGE_HEADINGS, changeCells, showInterval, verdictBadge } from "./verdicts.js";

/** @typedef {import("./selection.js").Selection} Selection */

/** @param {Selection} selection */
function describe({ recording, costs, chosen, verdicts, isNarrowed }) {
  const { unit, whole } = costs;
  const rows = /** @type {const} */ ([["Self", "self"], ["Total", "total"]]).map(([title, of]) => {
    const sums = costs.ofFunction(chosen)[of];
    if (!recording.isDiff) return [title, showCost(sums[0], unit), showShare(sums[0], whole[0])];
    const verdict = verdicts.of[of].get(chosen);
    const judged = isNarrowed ? [] : [showInterval(verdict, unit), verdictBadge(verdict)];
    return [title, ...changeCells(sums, unit), ...judged];
  });
  return figures(recording.isDiff ? [CHANGE_HEADINGS.slice(0, rows[0].length), ...rows] : rows);
}

/** @param {Selection} selection */
export function showChosen(selection) {
  const { state, functions } = selection;
  /** @param {(name: string) => Partial<import("./state.js").View>} change */
  const withChosen = (change) => () => {
    const { chosen } = selection;
    if (functions.isCode(chosen)) state.set(change(functions.list[chosen].name));
  };
  const focus = withChosen((name) => ({ focus: state.view.focus.includes(name) ? [] : [name] }));
  const hide = withChosen((name) => ({ hide: [...state.view.hide, name], chosen: "" }));
  byId("focus").onclick = focus;
  byId("hide").onclick = hide;
  bindKeys({ f: focus }, "Keep only the stacks that hold the chosen function");
  bindKeys({ h: hide }, "Hide it, and give its own cost to its callers");

  state.subscribe([...SELECTING, "chosen"], (view) => {
    const { chosen } = selection;
    const func = functions.list[chosen];
    byId("chosen").hidden = !chosen;
    if (!chosen) return;
    byId("chosen-name").textContent = byId("chosen-name").title = func.name;
    byId("chosen-origin").textContent = originOf(func).join(" · ");
    byId("chosen-figures").replaceChildren(describe(selection));
    byId("focus").hidden = byId("hide").hidden = !functions.isCode(chosen);
    byId("focus").setAttribute("aria-pressed", String(view.focus.includes(func.name)));
  });
}
