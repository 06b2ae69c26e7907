// Numbers and words as people and shells read them.

const TIME_UNITS = /** @type {const} */ ([[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]]);
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const BRIEF = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

/** @param {number} count */
export const showCount = (count) => WHOLE.format(count);

/** @param {number} count @param {string} noun in the singular */
export const showCounted = (count, noun) => `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
export const showShare = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

/** @param {number} ns @param {number} digits the most significant digits to show */
export function showTime(ns, digits = 4) {
  const [size, name] = TIME_UNITS.find(([least]) => Math.abs(ns) >= least) ?? [1, "ns"];
  return `${Number((ns / size).toPrecision(digits))} ${name}`;
}

/** @param {number} cost @param {string} unit of an event's period, or "%" */
export function showCost(cost, unit) {
  if (unit === "%") return `${cost.toFixed(2)}%`;
  return unit === "ns" ? showTime(cost) : `${showCount(cost)} ${unit}`;
}

/** The same for a narrow column. @param {number} cost @param {string} unit */
export function showBrief(cost, unit) {
  if (unit === "ns") return showTime(cost, 3);
  return unit === "%" ? showCost(cost, unit) : BRIEF.format(cost);
}

/** @param {number} change @param {string} unit */
export const showChange = (change, unit, show = showCost) =>
  ["−", "", "+"][Math.sign(change) + 1] + show(Math.abs(change), unit);

/** Exact seconds, as --time takes them. @param {bigint} ns */
export function showSeconds(ns) {
  const digits = String(ns).padStart(10, "0");
  return `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, "");
}

/** What matches just this text, in JavaScript's syntax and in POSIX's. @param {string} text */
export const quoteForPattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** @param {string} word where U+DC00 and a byte stands for that byte, as in a raw name */
export function quoteForShell(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (!/[\udc00-\udcff]/u.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  const escaped = word.replace(/['\\]/g, "\\$&").replace(/[\udc00-\udcff]/gu, (byte) =>
    `\\x${byte.charCodeAt(0).toString(16).slice(2)}`);
  return `$'${escaped}'`;
}
