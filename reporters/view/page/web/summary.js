// The line above the graph: what is in view, what narrows it, and the command that gives the same.

import { labelOf } from "./columns.js";
import { commandFor } from "./command.js";
import { copyOnClick } from "./copy_button.js";
import { byId, element } from "./dom.js";
import { bindKeys } from "./keys.js";
import { SELECTING } from "./selection.js";
import { showCost, showCounted } from "./text.js";
import { changeCells, showInterval, verdictBadge } from "./verdicts.js";
import { readZoom } from "./zoom.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./state.js").View} View
 */

/** @param {Selection} selection */
function describeTotal({ recording, costs: { unit, event, whole, selfSamples } }) {
  if (recording.about.byShare) return "Change in share";
  if (recording.isDiff) {
    const [base, newer, change] = changeCells(whole, unit);
    return `${base} → ${newer} (${change})`;
  }
  const noun = event.traced ? "call" : event.records ? "record" : "sample";
  let samples = 0;
  for (let node = 0; node < selfSamples.length; node++) samples += selfSamples[node];
  const count = showCounted(samples, noun);
  return `${noun}s` === unit || event.records && whole[0] === samples ? count
    : `${showCost(whole[0], unit)} in ${count}`;
}

/** @param {Selection} selection */
function describeVerdict({ recording, verdicts, isNarrowed, costs }) {
  if (!recording.isDiff) return [];
  if (isNarrowed) return ["The command judges this part. Colours follow the whole's verdicts."];
  const verdict = verdicts.of.self.get(0);
  return [verdictBadge(verdict), " ", showInterval(verdict, costs.unit)];
}

/** Buttons that each say how the view is narrowed, and undo it. @param {Selection} selection */
function makeChips(selection) {
  const { state, functions, names: { focus, hide } } = selection;
  const { inverted } = state.view;
  /** @param {string} verb @param {string} name @param {Partial<View>} undone */
  function chip(verb, name, undone) {
    const func = functions.list.find((each) => each.name === name);
    const label = element("b", [func ? labelOf(func) : name]);
    const button = element("button", [`${verb} `, label, " ×"], "chip");
    button.title = `${verb} ${name}\nClick to undo`;
    button.onclick = () => {
      state.set(undone);
      byId("graph").focus();
    };
    return button;
  }
  const known = (/** @type {string} */ name) => functions.spellings(name).length;
  const within = readZoom(selection, !inverted).map((func) => functions.list[func].name);
  return [
    ...focus.filter(known).map((name) =>
      chip("Focus on", name, { focus: focus.filter((other) => other !== name) })),
    ...hide.filter(known).map((name) => chip("Hide", name,
      { hide: hide.filter((other) => other !== name), zoom: "", invertedZoom: "" })),
    ...(!within.length ? [] : inverted
      ? [chip("Zoomed to", within[within.length - 1], { zoom: "" })]
      : [chip("Zoomed to stacks that end in", within[0], { invertedZoom: "" })]),
  ];
}

/** @param {Selection} selection */
export function showSummary(selection) {
  const { state } = selection;
  copyOnClick(byId("copy"), byId("command"));
  bindKeys({ c: () => byId("copy").click() }, "Copy the command that selects these samples");

  state.subscribe(SELECTING, () => {
    const { before, options, after } = commandFor(selection);
    const shown = Object.assign(element("span", [options]), { id: "options" });
    byId("total").textContent = describeTotal(selection);
    byId("verdict").replaceChildren(...describeVerdict(selection));
    byId("command").replaceChildren(before, options && " ", shown, after && ` ${after}`);
    byId("command").title = byId("command").textContent ?? "";
  });
  state.subscribe(["event", "focus", "hide", "inverted", "zoom", "invertedZoom"], () =>
    byId("chips").replaceChildren(...makeChips(selection)));
}
