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

/** Says it, or hides the element if there is nothing to say. */
export function warn(id, text) {
  say(id, text ?? "");
  byId(id).hidden = !text;
}

/** Replaces an element's children. The keyboard's focus stays with the link that had it. */
export function fill(id, children) {
  const parent = byId(id);
  const nodes = children.map((each) => (typeof each === "string" ? new Text(each) : each));
  const isSame = (node, at) => node.isEqualNode(parent.childNodes[at]);
  if (nodes.length === parent.childNodes.length && nodes.every(isSame)) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.href;
  parent.replaceChildren(...nodes);
  if (!focused) return;
  const links = [...parent.querySelectorAll("a")];
  const heir = links.find((each) => each.href === focused) ?? parent.closest(".scroll") ?? links[0];
  heir?.focus({ preventScroll: true });
}

/** The view, and all that it depends on, is in the address: Back, reload and links work. */
export const place = () => new URLSearchParams(location.hash.slice(1));

export function hash(fields) {
  const given = Object.entries(fields).filter(([, value]) => value != null);
  return `#${new URLSearchParams(given)}`;
}

export function link(words, fields, className = "") {
  return Object.assign(element("a", className, words), { href: hash(fields) });
}

/** An event's link opens the round that it belongs to. */
export const dieLink = ({ die, number }) => link(die, { die, event: number }, "die");

export const pill = ({ tone, verdict }) =>
  element("span", `pill ${tone}`, `${MARKS[tone]} ${verdict}`);

export function gauge({ gauge: share, tone }) {
  const needle = element("i");
  needle.style.left = `${100 * share}%`;
  return element("span", `gauge ${tone}`, needle);
}

export const paragraphs = (sentences) => sentences.map((each) => element("p", "", each));

export const figure = (name, value, tone = "") =>
  element("div", tone, element("dt", "", name), element("dd", "", value));

export const keyEntry = (mark, meaning, tone = "") =>
  element("span", tone, element("b", "", mark), meaning);
