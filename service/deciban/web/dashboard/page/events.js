// Lists of decisions and alerts. Each opens its round.

import { dieLink, element, fill, pill } from "./dom.js";
import { count, when } from "./words.js";

export function showEvents(id, rows, none = "None.", after = []) {
  fill(id, [...(rows.length ? rows.map(entry) : [element("li", "quiet", none)]), ...after]);
}

const entry = (row) =>
  element(
    "li",
    "",
    dieLink(row),
    pill(row),
    element("span", "quiet", `Round ${count(row.round)} · `, element("time", "", when(row.time))),
    element("span", "quiet", row.grounds),
  );
