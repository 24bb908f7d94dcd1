// The first thing on the page: is any die loaded, and how sure is that?

import { byId, dieButton, element, figure, fill, say } from "./dom.js";
import { count, counted, grounds, MARKS } from "./words.js";

export function showSummary({ rows, next, tally, words, matching }, prefix) {
  const found = rows.find((row) => row.decision === "accept");
  byId("summary").className = `card ${tally.accept ? "accept" : tally.open || !matching ? "open" : "reject"}`;
  say("headline", headline(tally, found, words));
  document.title = tally.accept ? `${MARKS.accept} ${count(tally.accept)} · deciban` : "deciban";

  const lead = found ?? next;
  if (lead) {
    const intro = found && tally.accept === 1 ? "" : "Most suspect: ";
    fill("subline", [intro, dieButton(lead.die), ` stands at ${grounds(lead)}.`]);
  } else if (matching) {
    say("subline", "Every round is over.");
  } else {
    say("subline", `Publish {"die": "red", "face": 6} to ${prefix}/throws, or run deciban feed.`);
  }

  const kinds = Object.keys(words);
  const named = (kind) => `${MARKS[kind]} ${words[kind]}`;
  fill("tally", kinds.map((kind) => figure(named(kind), count(tally[kind]), kind)));
  fill("shares", kinds.filter((kind) => tally[kind]).map((kind) => share(kind, tally[kind])));
}

function headline({ accept, reject, open }, found, words) {
  if (accept === 1 && found) return `${found.die} is ${found.verdict}`;
  if (accept) return `${counted(accept, "die is", "dice are")} ${words.accept}`;
  if (open === 1 && !reject) return "No verdict yet";
  if (open) return `Nothing found so far among ${count(reject + open)} dice`;
  if (reject) return `${reject === 1 ? "The die is" : `All ${count(reject)} dice are`} ${words.reject}`;
  return "Waiting for the first throw";
}

function share(kind, dice) {
  const part = element("i", kind);
  part.style.flexGrow = dice;
  return part;
}
