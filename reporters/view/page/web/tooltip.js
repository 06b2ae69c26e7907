// The box of details that follows the pointer or the cursor.

import { byId } from "./dom.js";

/** @param {Node[]} parts @param {number} x @param {number} y in the window */
export function showTooltip(parts, x, y) {
  const box = byId("tooltip");
  box.replaceChildren(...parts);
  box.hidden = false;
  const fitsBelow = y + 16 + box.offsetHeight < innerHeight;
  box.style.left = `${Math.max(8, Math.min(x + 12, innerWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${fitsBelow ? y + 14 : Math.max(8, y - 28 - box.offsetHeight)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
