// The first thing on the page: does anything need attention, and how sure is that?

import { byId, dieLink, element, figure, fill, say } from "./dom.js";
import { count, MARKS } from "./words.js";

export function showSummary({ headlines, lead, tally, tally_of: tallyOf, matching }, setup) {
  const [[tone, headline], ...others] = headlines;
  byId("summary").className = `card banner ${tone}`;
  say("headline", headline);
  fill("also", others.map(([each, words]) => element("span", `toned ${each}`, words)));
  document.title = ["open", "cleared"].includes(tone) ? "deciban" : `${MARKS[tone]} ${headline}`;

  const hint = setup?.writes ? "Choose Throw to enter throws by hand. Or: " : "";
  if (lead) fill("subline", [dieLink(lead), ` ${lead.summary}`]);
  else if (matching) say("subline", "Every round is over.");
  else say("subline", setup ? `${hint}${setup.example}` : "");

  say("tally-of", `${tallyOf}, as they stand`);
  fill("tally", tally.map(([each, word, dice]) => figure(`${MARKS[each]} ${word}`, count(dice), each)));
  fill("shares", tally.filter(([, , dice]) => dice).map(share));
}

function share([tone, , dice]) {
  const part = element("i", tone);
  part.style.flexGrow = dice;
  return part;
}
