// Numbers and words as people and shells read them.

const TIME_UNITS = /** @type {const} */ ([[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]]);

/** @param {number} count */
export const showCount = (count) => count.toLocaleString("en-US", { maximumFractionDigits: 0 });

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

/** @param {number} change @param {string} unit */
export const showChange = (change, unit) =>
  (change < 0 ? "−" : "+") + showCost(Math.abs(change), unit);

/** Exact seconds, as --time takes them. @param {bigint} ns */
export function showSeconds(ns) {
  const digits = String(ns).padStart(10, "0");
  return `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, "");
}

/** @param {string} word */
export const quoteForShell = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
