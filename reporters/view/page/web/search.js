// Which functions a search means.

import { compilePattern } from "./pattern.js";
import { quoteForPattern } from "./text.js";

/**
 * @typedef {object} Matches
 * @property {Uint8Array | null} marked for each function; null without a search that can be run
 * @property {boolean} isPattern
 * @property {string} problem why it cannot, or ""
 */

// As patterns these would match nearly everything: "[libx.so+0x40]", and "operator()".
const LOOKS_LIKE_A_NAME = /^\[[^\]\\]*\]$|\w\(\)/;

/**
 * A query is text if some name holds it, and else a regular expression. Case matters only when it
 * has a capital. A name matches whole, or as it is shortened on the page.
 * @param {import("./sections.js").Func[]} functions @param {string} query @returns {Matches}
 */
export function findMatches(functions, query) {
  if (!query) return { marked: null, isPattern: false, problem: "" };
  /** @param {(name: string) => boolean} test */
  const mark = (test) => Uint8Array.from(functions, ({ name, brief }, id) =>
    Number(functions[id] !== functions[0] && (test(name) || (!!brief && test(brief)))));
  const flags = /\p{Lu}/u.test(query.replace(/\\./g, "")) ? "" : "i";
  const escaped = quoteForPattern(query);
  const literal = new RegExp(escaped, flags);
  const marked = mark((name) => literal.test(name));
  if (escaped === query || marked.includes(1) || LOOKS_LIKE_A_NAME.test(query)) {
    return { marked, isPattern: false, problem: "" };
  }
  try {
    return { marked: mark(compilePattern(query, flags)), isPattern: true, problem: "" };
  } catch (error) {
    const reason = String(error).replace(/^.*: /s, "").toLowerCase();
    return { marked: null, isPattern: true, problem: `Bad pattern: ${reason}` };
  }
}
