// The few DOM calls that every part needs.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Strings among `children` become text nodes, so a name is never read as markup.
 * @param {string} tag @param {(Node | string)[]} children
 */
export function element(tag, children, className = "") {
  const made = document.createElement(tag);
  made.className = className;
  for (const child of children) made.append(child);
  return made;
}

/** @param {string} color */
export function swatch(color) {
  const made = element("i", [], "swatch");
  made.style.background = color;
  return made;
}

/** @param {string} label @param {string} color */
export const legendEntry = (label, color) => element("span", [swatch(color), label]);

/** A small table. @param {(Node | string)[][]} rows each a heading and its cells */
export function figures(rows) {
  return element("table", rows.map(([heading, ...cells]) =>
    element("tr", [element("th", [heading]), ...cells.map((cell) => element("td", [cell]))])));
}
