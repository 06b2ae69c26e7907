// The panels beside the graph, of which one shows at a time.

import { byId, element } from "./dom.js";
import { bindKeysIn } from "./keys.js";

/**
 * @typedef {import("./state.js").View} View
 *
 * @typedef {object} Panel
 * @property {string} name in the address. Its element has the id `panel-NAME`
 * @property {string} title
 * @property {readonly (keyof View)[]} needs the parts of the view that it shows
 * @property {(box: HTMLElement, view: View) => void} draw called only while it shows
 */

/** In place of a name: the graph has the whole width. */
export const CLOSED = "none";

/**
 * @param {import("./state.js").ViewState} state
 * @param {Panel[]} panels the first shows unless the view names another
 */
export function showPanels(state, panels) {
  const current = () => (state.view.panel === CLOSED ? null
    : panels.find(({ name }) => name === state.view.panel) ?? panels[0]);
  /** @param {number} index */
  const open = (index) => state.set({ panel: index ? panels[index].name : "" });

  const tabs = panels.map((panel, index) => {
    const tab = element("button", [panel.title]);
    const box = element("div", [], "panel");
    Object.assign(tab, { id: `tab-${panel.name}`, role: "tab", onclick: () => open(index) });
    Object.assign(box, { id: `panel-${panel.name}`, role: "tabpanel", ariaLabel: panel.title });
    byId("tabs").append(tab);
    byId("chosen").before(box);
    /** @param {number} step */
    const move = (step) => {
      const next = (index + step + panels.length) % panels.length;
      open(next);
      tabs[next].focus();
    };
    bindKeysIn(tab, { ArrowLeft: () => move(-1), ArrowRight: () => move(1) });
    return tab;
  });

  state.subscribe(["panel"], () => {
    byId("side").hidden = !current();
    panels.forEach((panel, index) => {
      const shows = panel === current();
      byId(`panel-${panel.name}`).hidden = !shows;
      Object.assign(tabs[index], { ariaSelected: String(shows), tabIndex: shows ? 0 : -1 });
    });
  });
  for (const panel of panels) {
    state.subscribe(["panel", ...panel.needs], (view) => {
      if (panel === current()) panel.draw(byId(`panel-${panel.name}`), view);
    });
  }
}
