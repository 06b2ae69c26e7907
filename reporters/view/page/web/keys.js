// The keys that work anywhere on the page, and the dialog that lists them.

import { byId, element } from "./dom.js";

/** @type {Map<string, () => void>} */
const actions = new Map();

/** Adds a line to the dialog. @param {string[]} keys @param {string} meaning */
export function describeKeys(keys, meaning) {
  byId("keys").append(element("dt", keys.map((key) => element("kbd", [key]))),
    element("dd", [meaning]));
}

/** @param {Record<string, () => void>} keys by KeyboardEvent.key @param {string} meaning */
export function bindKeys(keys, meaning) {
  for (const [key, action] of Object.entries(keys)) actions.set(key, action);
  describeKeys(Object.keys(keys).map((key) => (key === "Escape" ? "Esc" : key)), meaning);
}

/**
 * Keys that work while the focus is in `box`.
 * @param {HTMLElement} box @param {Record<string, (event: KeyboardEvent) => void>} keys
 */
export function bindKeysIn(box, keys) {
  box.addEventListener("keydown", (event) => {
    const { key, ctrlKey, metaKey, altKey, defaultPrevented } = event;
    if (ctrlKey || metaKey || altKey || defaultPrevented || !Object.hasOwn(keys, key)) return;
    event.preventDefault();
    keys[key](event);
  });
}

addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey, defaultPrevented } = event;
  const action = actions.get(key);
  // Some keyboards type brackets with AltGr, which is reported as Ctrl and Alt, or with Option.
  const isShortcut = metaKey || (ctrlKey && !altKey) || (altKey && /^(\w|Arrow.*)$/.test(key));
  if (!action || defaultPrevented || isShortcut || document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLInputElement && key !== "Escape") return;
  event.preventDefault();
  action();
});
