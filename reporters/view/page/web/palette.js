// The colours of frames, in either theme. ../svg.c draws with the light ones.

import { isDark } from "./theme.js";

/** The text on a function's colour, which is light in both themes. */
export const FUNCTION_INK = "#1f1e1c";

/** @param {number | null} hue null for grey @param {number} shade points of lightness */
export function functionColor(hue, shade, inlined = false) {
  const glare = hue !== null && hue > 70 && hue < 190 ? 30 : 0; // greens would outshine the rest
  const saturation = hue === null ? 0 : (isDark() ? 62 : 86) - glare - (inlined ? 12 : 0);
  const lightness = (isDark() ? 61 : 69) + (inlined ? 9 : 0) + shade;
  return `hsl(${hue ?? 0} ${saturation}% ${lightness}%)`;
}

/**
 * @param {number} change from -1, the most faster, to 1, the most slower
 * @param {boolean} ofShare which is no verdict, and so neither red nor blue
 */
export function changeColor(change, ofShare) {
  const strength = Math.min(1, Math.abs(change));
  const hue = (ofShare ? [255, 28] : [214, 6])[Number(change > 0)];
  return isDark()
    ? `hsl(${hue} ${72 * Math.sqrt(strength)}% ${23 + (ofShare ? 11 : 19) * strength}%)`
    : `hsl(${hue} ${90 * Math.sqrt(strength)}% ${90 - (ofShare ? 16 : 25) * strength}%)`;
}
