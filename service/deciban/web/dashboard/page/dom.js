// Builds elements. Text only ever becomes a text node, so no name can become markup.

import { MARKS } from "./words.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** Sets text only when it differs, so that a screen reader does not say it again. */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** Replaces an element's children. The keyboard's focus stays with the die that had it. */
export function fill(id, children) {
  const parent = byId(id);
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (!focused) return;
  const same = [...parent.querySelectorAll(".die")].find((each) => each.dataset.key === focused);
  (same ?? parent.closest(".scroll"))?.focus({ preventScroll: true });
}

/** A die's name, which shows its charts when pressed. `key` tells apart two of the same die. */
export function dieButton(die, key = die) {
  const button = element("button", "die", die);
  Object.assign(button, { type: "button", title: die });
  Object.assign(button.dataset, { die, key });
  return button;
}

export function verdictPill({ decision, verdict }) {
  const word = decision === "inconclusive" ? decision : verdict;
  return element("span", `pill ${decision}`, `${MARKS[decision]} ${word}`);
}

export const figure = (name, value, tone = "") =>
  element("div", tone, element("dt", "", name), element("dd", "", value));

export const keyEntry = (mark, meaning, tone = "") =>
  element("span", tone, element("b", "", mark), meaning);
