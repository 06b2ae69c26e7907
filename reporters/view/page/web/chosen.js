// The card of the chosen function, from which it can be focused on or hidden.

import { labelOf, originOf } from "./columns.js";
import { costRows } from "./cost_rows.js";
import { byId, figures } from "./dom.js";
import { bindKeys } from "./keys.js";
import { SELECTING } from "./selection.js";

/** @param {import("./selection.js").Selection} selection */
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
    Object.assign(byId("chosen-name"), { textContent: labelOf(func), title: func.name });
    byId("chosen-origin").textContent = originOf(func).join(" · ");
    const { self, total } = selection.costs.ofFunction(chosen);
    byId("chosen-figures").replaceChildren(
      figures(costRows(selection, chosen, [["Self", self, "self"], ["Total", total, "total"]])));
    byId("focus").hidden = byId("hide").hidden = !functions.isCode(chosen);
    byId("focus").setAttribute("aria-pressed", String(view.focus.includes(func.name)));
  });
}
