// The search's box, its share, and stepping through its matches.

import { byId } from "./dom.js";
import { rankFunctions } from "./function_panel.js";
import { bindKeys, bindKeysIn } from "./keys.js";
import { SELECTING } from "./selection.js";
import { showCounted, showShare } from "./text.js";

/**
 * @param {import("./selection.js").Selection} selection
 * @param {import("./graph.js").Graph} graph
 */
export function showSearch(selection, graph) {
  const { state, recording } = selection;
  const box = /** @type {HTMLInputElement} */ (byId("search"));

  /** Goes to the next match in the table's order. @param {1 | -1} direction */
  function step(direction) {
    const matches = selection.matches.marked ? rankFunctions(selection) : [];
    const at = matches.indexOf(selection.chosen);
    const next = matches.at(at < 0 && direction < 0 ? -1 : (at + direction) % matches.length);
    if (next) graph.reveal(next);
  }

  box.oninput = () => state.set({ search: box.value }, "search");
  byId("next").onclick = () => step(1);
  byId("previous").onclick = () => step(-1);
  bindKeysIn(box, { Enter: ({ shiftKey }) => step(shiftKey ? -1 : 1) });
  bindKeys({ "/": () => box.select() }, "Search, by text or regular expression");
  bindKeys({ n: () => step(1), N: () => step(-1) }, "Go to the next match, or the one before");

  state.subscribe([...SELECTING, "search", "chosen", "sort"], ({ search }) => {
    const { costs, matches: { marked, isPattern, problem } } = selection;
    if (box.value !== search) box.value = search;
    box.setAttribute("aria-invalid", String(Boolean(problem)));
    byId("matched").className = problem && "problem";
    byId("steps").hidden = !marked;
    if (!marked) {
      byId("matched").textContent = problem;
      return;
    }
    const shares = costs.under(marked).map((cost, side) => showShare(cost, costs.whole[side]));
    const share = recording.isDiff ? `${shares[1]} → ${shares[0]}` : shares[0];
    const matches = rankFunctions(selection);
    const place = matches.indexOf(selection.chosen) + 1;
    byId("matched").textContent = `${share} matched`;
    byId("place").textContent = (place ? `${place} of ` : "") +
      showCounted(matches.length, "function") + (isPattern ? ", by pattern" : "");
  });
}
