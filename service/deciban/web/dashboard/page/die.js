// One die as it stands, or one of its past rounds.

import { byId, element, fill, link, paragraphs, say } from "./dom.js";
import { showEvents } from "./events.js";
import { when } from "./words.js";

export const dieQuery = (place) => [...place].filter(([name]) => ["die", "event"].includes(name));

/** `view` is null until the worker has answered. */
export function showDie(view, die, setup) {
  const { title, tone, missing, refusal, sentences = [], watch, is_past: isPast, time } = view ?? {};
  byId("die").className = `card banner full ${tone ?? "open"}`;
  say("die-title", title ?? missing ?? refusal ?? die);
  const past = isPast ? [`This is past. It is shown as it stood on ${when(time)}.`] : [];
  fill("die-words", paragraphs([...past, ...sentences, ...(watch ? [watch] : [])]));
  fill("die-links", [
    ...(isPast || refusal ? [link("As it stands now", { die })] : []),
    link("Its whole history", { history: "", die }),
    ...(title && !isPast && setup?.writes ? [link("Throw it by hand", { throw: die })] : []),
  ]);
  say("table-title", view?.table?.[0]?.[0] === "face" ? "Every face" : "In figures");
  say("table-note", view?.charts?.note ?? "");
  fill("face-table", table(view?.table ?? []));
  for (const [id, events] of [["rounds", view?.rounds], ["die-alerts", view?.alerts]]) {
    const more = events?.older && link("Older", { history: "", die, before: events.older });
    showEvents(id, events?.rows ?? [], view ? "None." : "", more ? [element("li", "", more)] : []);
  }
}

function table([header, ...rows]) {
  if (!header) return [element("caption", "quiet", "No throws yet.")];
  const cells = (tag, words) => words.map((each) => element(tag, "", each));
  return [
    element("thead", "", element("tr", "", ...cells("th", header.map((each) => each || "off?")))),
    element("tbody", "", ...rows.map((each) => element("tr", "", ...cells("td", each)))),
  ];
}
