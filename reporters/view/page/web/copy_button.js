// A button that copies a command.

const COPIED_MS = 1500;

/** @param {HTMLElement} button @param {HTMLElement} command */
export function copyOnClick(button, command) {
  button.onclick = () => {
    getSelection()?.selectAllChildren(command);
    // Unlike navigator.clipboard, this works on a page that came by plain HTTP.
    if (document.execCommand("copy")) button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
  };
}
