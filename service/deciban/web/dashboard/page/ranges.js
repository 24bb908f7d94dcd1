// Estimates side by side, each with its interval, against the tolerance.

import { element } from "./dom.js";

export function rangeRows({ rows, low, high, healthy, tolerated, ticks }) {
  const along = (value) => (100 * (Math.min(Math.max(value, low), high) - low)) / (high - low);
  const placed = (kind, from, to = from, ...content) => {
    const part = element("i", kind, ...content);
    Object.assign(part.style, { left: `${along(from)}%`, right: `${100 - along(to)}%` });
    return part;
  };
  const row = ([name, value, from, to, words]) => {
    const tone = from <= healthy && healthy <= to ? "open" : "flagged";
    const marks = [placed("band", ...tolerated), placed("healthy", healthy)];
    const line = element("div", `line ${tone}`, ...marks, placed("span", from, to), placed("dot", value));
    return element("div", "range", element("b", "", name), element("span", "", words), line);
  };
  if (!rows.length) return [element("p", "quiet", "There are too few values for an estimate yet.")];
  const scale = ticks.map(([at, label]) => placed("tick", at, at, element("span", "", label)));
  return [...rows.map(row), element("div", "line scale", ...scale.filter((_, at) => at % 2 === 0 || ticks.length < 3))];
}
