// Light or dark: the system's choice, until the button is pressed.

import { byId, element, say } from "./dom.js";

const TONES = ["card", "line", "ink", "quiet", "open", "flagged", "cleared", "inconclusive", "violet", "pink"];
const system = matchMedia("(prefers-color-scheme: dark)");

/** The style sheet's colours, resolved, for drawing on a canvas. */
export const palette = {};

export function followTheme(onChange) {
  let chosen = remembered();
  const isDark = () => (chosen ? chosen === "dark" : system.matches);

  function apply() {
    document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
    say("theme", isDark() ? "Light" : "Dark");
    const probe = document.body.appendChild(element("span"));
    for (const tone of TONES) {
      probe.style.color = `var(--${tone})`;
      palette[tone] = getComputedStyle(probe).color;
    }
    probe.remove();
    onChange();
  }

  system.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    chosen = isDark() ? "light" : "dark";
    remembered(chosen);
    apply();
  });
  apply();
}

function remembered(choice) {
  try {
    if (choice) localStorage.setItem("deciban-theme", choice);
    return localStorage.getItem("deciban-theme");
  } catch {
    return null; // The browser may forbid storage.
  }
}
