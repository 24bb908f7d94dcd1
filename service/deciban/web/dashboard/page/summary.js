// The first thing on the page: is any die loaded, and how sure is that?

import { byId, dieButton, element, figure, fill, say } from "./dom.js";
import { count, MARKS } from "./words.js";

export function showSummary({ headline, found, next, tally, words, matching }, prefix) {
  byId("summary").className = `card ${tally.accept ? "accept" : tally.open || !matching ? "open" : "reject"}`;
  say("headline", headline);
  document.title = tally.accept ? `${MARKS.accept} ${count(tally.accept)} · deciban` : "deciban";

  const lead = found ?? next;
  if (lead) {
    const intro = found && tally.accept === 1 ? "" : "Most suspect: ";
    fill("subline", [intro, dieButton(lead.die), ` stands at ${lead.grounds}.`]);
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

function share(kind, dice) {
  const part = element("i", kind);
  part.style.flexGrow = dice;
  return part;
}
