// The command lines that select exactly the samples in view, and the spans that are listed.

import { json } from "./sections.js";
import { quoteForShell, showSeconds } from "./text.js";

/**
 * @typedef {import("./sections.js").Option} Option
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./state.js").TimeRange} TimeRange
 */

const made = json("command");

/** @param {Option[]} options */
const join = (options) =>
  options.map(({ name, value }) => `${name} ${quoteForShell(value)}`).join(" ");

/** For a name that a list would split or widen. @param {string} dimension @param {string} text */
export function whereOption(dimension, text) {
  const quote = ['"', "'"].find((mark) => !text.includes(mark));
  // Expressions have no escapes, so a glob stands in, with a class that holds the double quote.
  const glob = text.replace(/[*?[\\]|^!/g, "\\$&").replaceAll('"', "[! !#-~]");
  const value = quote ? `${dimension} == ${quote}${text}${quote}` : `${dimension} ~ "${glob}"`;
  return { name: "--where", value };
}

/** @param {Selection} selection @returns {Option[]} */
function eventOptions({ recording, costs: { event }, isNarrowed }) {
  const name = event.raw ?? event.name;
  // pkdiff has a table for each event, and its intervals depend on how many there are.
  const isAlone = recording.events.length < 2 || (recording.isDiff && !isNarrowed);
  if (isAlone) return [];
  const isAmbiguous = /[*?[\\,]/.test(name) ||
    made.events.some((other) => other !== name && other.includes(name));
  // A pair's two names may differ in their modifiers.
  if (recording.isDiff) return [{ name: "--event", value: name.replace(/:[ukhpGHP]+$/, "") }];
  if (isAmbiguous && !event.traced) return [whereOption("EVENT", name)];
  return [{ name: "--event", value: name }];
}

/**
 * Selects the slices that a range touches.
 * @param {Selection} selection @param {TimeRange | null} range
 * @param {boolean} ofSpans or of waits. They end with the range, where an instant would be included
 * @returns {Option[]}
 */
function timeOptions({ recording: { cells } }, range, ofSpans) {
  if (!range || !cells.sliceNs) return [];
  const { first, last } = cells.slicesOf(range);
  const sliceNs = BigInt(cells.sliceNs);
  const start = first ? `+${showSeconds(BigInt(first) * sliceNs)}` : "";
  const end = showSeconds(BigInt(last + 1) * sliceNs - (ofSpans ? 0n : 1n));
  return [{ name: "--time", value: `${start},+${end}` }];
}

/**
 * Whether the view's options can stand beside those that the page was made with, or must come
 * after them in a pipe. Patterns add up where these must intersect, and --time is given once.
 * @param {Selection} selection @param {TimeRange | null} range @param {Option[]} late
 */
function needsPipe({ recording }, range, late) {
  const { firstNs, lastNs } = made;
  const slack = recording.about.sliceNs;
  const isInside = range && firstNs !== null && lastNs !== null &&
    firstNs + slack <= range.startNs && range.endNs + slack <= lastNs;
  /** @type {Record<string, string[]>} */
  const clashes = {
    "--time": isInside ? [] : ["--time"],
    "--focus": ["--focus"],
    "--hide": ["--dso", "--symbol", "--where"],
  };
  return late.some(({ name }) => made.options.some((own) => clashes[name].includes(own.name)));
}

/**
 * The page's own options, less those that narrower ones replace, and then those.
 * @param {Option[]} narrower
 */
function narrow(narrower) {
  const replaced = narrower.map(({ name }) => name).filter((name) => !/where|hide/.test(name));
  return [...made.options.filter(({ name }) => !replaced.includes(name)), ...narrower];
}

/** As a shell takes it. @param {number} side */
const inputFile = (side) =>
  quoteForShell(made.inputs[side].path?.replace(/^-/, "./-") ?? "FILE");

/** @param {Selection} selection @returns the command, in three parts */
export function commandFor(selection) {
  const { recording, state: { view }, functions, names, costs: { event } } = selection;
  const early = [...eventOptions(selection), ...selection.scope.options];
  const late = [
    ...timeOptions(selection, view.range, event.waits),
    ...functions.patterns(names.focus).map((value) => ({ name: "--focus", value })),
    ...functions.patterns(names.hide).map((value) => ({ name: "--hide", value })),
  ];
  const program = [
    recording.isDiff ? "pkdiff" : "pkreport",
    recording.isDiff && event.traced && "--profile",
    made.weight && `--weight ${quoteForShell(`field:${made.weight}`)}`,
    recording.about.noInline && "--no-inline",
  ].filter(Boolean).join(" ");
  const inputs = made.inputs.map(({ time: own }, side) =>
    ({ file: inputFile(side), own })).reverse();
  if (!needsPipe(selection, view.range, late)) {
    const files = inputs.map(({ file }) => file).join(" ");
    return { before: program, options: join(narrow([...early, ...late])), after: files };
  }
  const filters = inputs.map(({ file, own }) => {
    const options = narrow(early).filter(({ name }) => name !== "--time");
    if (own) options.push({ name: "--time", value: own });
    return `pkfilter ${join(options)} ${file}`;
  });
  return recording.isDiff
    ? { before: program, options: join(late), after: `<(${filters.join(") <(")})` }
    : { before: `${filters[0]} | ${program}`, options: join(late), after: "" };
}

/**
 * Spans are paired before they are selected, so of the page's own options only --time may come in
 * front of pklatency.
 * @param {Selection} selection @param {Option[]} narrower @param {TimeRange | null} range
 * @param {string} program with its own options
 */
export function spanCommandFor(selection, narrower, range, program) {
  const time = timeOptions(selection, range, true);
  const command = [program, join(narrow([...narrower, ...time]))].filter(Boolean).join(" ");
  if (!needsPipe(selection, range, time)) return `${command} ${inputFile(0)}`;
  return `pkfilter --time ${quoteForShell(made.inputs[0].time)} ${inputFile(0)} | ${command}`;
}
