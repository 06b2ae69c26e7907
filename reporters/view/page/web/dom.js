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

/** A small table. @param {(Node | string)[][]} rows each a heading and its cells */
export function figures(rows) {
  return element("table", rows.map(([heading, ...cells]) =>
    element("tr", [element("th", [heading]), ...cells.map((cell) => element("td", [cell]))])));
}
