// Regular expressions that take time in proportion to the text. The browser's own matcher
// backtracks, and a pattern such as (\w+_?)+x would freeze the page. Here that matcher only checks
// the syntax and tests single characters; the rest is an automaton, built as the text needs it.

/**
 * @typedef {{ test?: RegExp, edge?: string, next: Step[] }} Step without a test or an edge, a fork
 * @typedef {(next: Step) => Step} Builder makes the steps that lead to `next`
 * @typedef {{ steps: Step[], before: string, after: (State | boolean)[] }} State
 */

const MOST_STEPS = 2000;
const MOST_WORK = 2e6;
const TOKEN =
  /\(\?(?::|<\w+>)?|\\(?:x\w\w|u\w{4}|c\w|[^])|\[(?:\\[^]|[^\]])*\]|\{\d+(?:,\d*)?\}|[^]/g;
/** @type {Record<string, number[]>} */
const COUNTS = { "*": [0, Infinity], "+": [1, Infinity], "?": [0, 1] };

const tooCostly = () => new RangeError("too complex");

/** @param {string} token @returns the least and the most repeats, if it is a quantifier */
function countsOf(token = "") {
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)\}$/.exec(token) ?? [];
  if (least) return [Number(least), Number(comma ? most || Infinity : least)];
  return token.length === 1 ? COUNTS[token] : undefined;
}

/** @param {string} source @param {string} flags @returns {Builder} */
function parse(source, flags) {
  const tokens = [...source.match(TOKEN) ?? []];
  let work = 0;

  /** @returns {Builder} */
  function atom() {
    const token = tokens.shift() ?? "";
    if (token === "(?" || /^\\[1-9k]$/.test(token)) {
      throw new RangeError("looking around and referring back are not supported");
    }
    if (token[0] === "(") {
      const inner = choice();
      tokens.shift();
      return inner;
    }
    if (["^", "$", "\\b", "\\B"].includes(token)) return (next) => ({ edge: token, next: [next] });
    const test = new RegExp(token, flags);
    return (next) => ({ test, next: [next] });
  }

  /** @returns {Builder} */
  function repeated() {
    const build = atom();
    const counts = countsOf(tokens[0]);
    if (counts) tokens.splice(0, tokens[1] === "?" ? 2 : 1);
    const [least, most] = counts ?? [1, 1];
    /** @type {Builder} */
    const once = (next) => {
      if (++work > MOST_STEPS) throw tooCostly();
      return build(next);
    };
    return (next) => {
      let step = next;
      if (most === Infinity) {
        step = { next: [next] };
        step.next.push(once(step));
      } else {
        for (let left = most - least; left > 0; left--) step = { next: [next, once(step)] };
      }
      for (let left = least; left > 0; left--) step = once(step);
      return step;
    };
  }

  /** @returns {Builder} */
  function choice() {
    /** @type {Builder[][]} */
    const branches = [[]];
    while (tokens.length && tokens[0] !== ")") {
      if (tokens[0] !== "|") branches[0].push(repeated());
      else if (tokens.shift()) branches.unshift([]);
    }
    return (next) => ({
      next: branches.map((branch) => branch.reduceRight((step, build) => build(step), next)) });
  }

  return choice();
}

/** Stands for all the characters that an edge treats alike; "" is an end of the text. */
const kindOf = (character = "") => character && (/\w/.test(character) ? "a" : " ");

/** @param {string} edge @param {string} before @param {string} after as kindOf() gives them */
function holds(edge, before, after) {
  if (edge === "^" || edge === "$") return !(edge === "^" ? before : after);
  return ((before === "a") !== (after === "a")) === (edge === "\\b");
}

/**
 * Throws a SyntaxError for a malformed pattern. It and the test that it returns throw a RangeError
 * for one that they will not run.
 * @param {string} source @param {string} flags @returns {(text: string) => boolean}
 */
export function compilePattern(source, flags) {
  new RegExp(source, flags);
  /** @type {Step} */
  const goal = { next: [] };
  const start = parse(source, flags)(goal);
  /** @type {Map<Step, number>} */
  const ids = new Map();
  /** @type {Map<string, State>} */
  const states = new Map();
  let work = 0;

  /** @param {Step[]} steps @param {string} before */
  function stateOf(steps, before) {
    for (const step of steps) ids.set(step, ids.get(step) ?? ids.size);
    const key = before + steps.map((step) => ids.get(step)).sort().join();
    const state = states.get(key) ?? { steps, before, after: [] };
    states.set(key, state);
    return state;
  }

  /** @param {State} state @param {string} character @returns the next state, or the answer */
  function advance({ steps, before }, character) {
    const after = kindOf(character);
    const reached = new Set([start, ...steps]);
    /** @type {Set<Step>} */
    const taken = new Set();
    for (const { test, edge, next } of reached) {
      if (test?.test(character)) taken.add(next[0]);
      if (!test && (!edge || holds(edge, before, after))) next.forEach((step) => reached.add(step));
    }
    if ((work += reached.size + 10) > MOST_WORK) throw tooCostly();
    return reached.has(goal) || (character ? stateOf([...taken], after) : false);
  }

  const first = stateOf([], "");
  return (text) => {
    /** @type {State | boolean} */
    let state = first;
    for (let at = 0; typeof state !== "boolean"; at++) {
      state = state.after[at < text.length ? text.charCodeAt(at) : 0] ??=
        advance(state, text.charAt(at));
    }
    return state;
  };
}
