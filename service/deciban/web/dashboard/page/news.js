// The latest decisions and alerts.

import { dieButton, element, fill, verdictPill } from "./dom.js";
import { count, when } from "./words.js";

export function showNews({ decisions, alerts }) {
  fill("decisions", decisions.length ? decisions.map(decision) : [nothing("None yet.")]);
  fill("alerts", alerts.length ? alerts.map(alert) : [nothing("None.")]);
}

const decision = (row) => entry(row, verdictPill(row), row.grounds);

const alert = (raised) =>
  entry(
    raised,
    element("span", "pill inconclusive", `! ${raised.kind}`),
    `Throw ${count(raised.throw)}: ${raised.message}`,
  );

const entry = ({ die, id, time }, pill, detail) =>
  element(
    "li",
    "",
    dieButton(die, id ?? die),
    pill,
    element("span", "quiet", detail),
    element("time", "quiet", when(time)),
  );

const nothing = (words) => element("li", "quiet", words);
