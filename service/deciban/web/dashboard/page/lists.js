// The shortlist, and a gate over several dice.

import { byId, dieLink, element, fill, pill, say } from "./dom.js";
import { counted, nouns } from "./words.js";

const STATUSES = { pass: "cleared", fail: "flagged", wait: "open" };

const entry = (row) => element("li", "", dieLink(row), pill(row), element("span", "quiet", row.grounds));

export function showShortlist(answer) {
  const { rows = [], total, refusal } = answer ?? {};
  const some = `${counted(total, `${nouns.one} is`, `${nouns.many} are`)} off. On average, at most 5% of such a list is false.`;
  const none = `No ${nouns.one} has enough evidence against it. That does not clear any.`;
  say("shortlist-note", refusal ?? (answer ? (total ? some : none) : ""));
  fill("shortlisted", rows.map(entry));
}

export function showGate(answer, revision) {
  const { status, lines: [title, ...lines] = [], rows = [], refusal } = answer ?? {};
  const line = (text) => element("p", text.startsWith("    ") ? "quiet" : "strong", text.trim());
  byId("gate").className = `card banner full ${STATUSES[status] ?? "open"}`;
  say("gate-title", title ?? refusal ?? "Gate");
  say("gate-note", revision ? `Revision ${revision}` : "");
  fill("gate-words", lines.map(line));
  fill("gated", rows.map((row) => element("li", "", dieLink(row), pill(row))));
}
