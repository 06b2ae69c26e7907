// Light or dark. Whatever draws on a canvas listens for "themechange".

export const isDark = () => document.documentElement.classList.contains("dark");

/** @param {boolean} dark */
export function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  dispatchEvent(new Event("themechange"));
}

export function followTheme() {
  const darkPreferred = matchMedia("(prefers-color-scheme: dark)");
  darkPreferred.addEventListener("change", ({ matches }) => setTheme(matches));
  setTheme(darkPreferred.matches);
}
