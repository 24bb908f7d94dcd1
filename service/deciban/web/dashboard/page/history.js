// Every decision and alert that is kept, newest first, a page at a time.

import { byId, fill, hash, link } from "./dom.js";
import { showEvents } from "./events.js";

const form = byId("filters");
const [TIMES, TICKS] = [["since", "until"], ["flagged", "alerts"]];

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const given = [...new FormData(form)].filter(([, value]) => value.trim());
  const fields = given.map(([name, value]) => [name, sent(name, value)]);
  location.hash = hash({ history: "", ...Object.fromEntries(fields) });
});
form.addEventListener("change", ({ target }) => target.type === "checkbox" && form.requestSubmit());

function sent(name, value) {
  if (TIMES.includes(name)) return new Date(value).toISOString();
  return TICKS.includes(name) ? "" : value.trim();
}

/** Sets the form from the address, and gives what to ask the worker. */
export function historyQuery(place) {
  form.elements.die.value = place.get("die") ?? "";
  for (const name of TICKS) form.elements[name].checked = place.has(name);
  for (const name of TIMES) {
    const time = new Date(place.get(name) ?? NaN);
    form.elements[name].valueAsNumber = time - 60_000 * time.getTimezoneOffset();
  }
  return [...place].filter(([name]) => name !== "history");
}

export function showHistory(page, place) {
  const fields = Object.fromEntries(place);
  showEvents("events", page?.rows ?? [], page ? (page.refusal ?? "Nothing matches.") : "");
  fill("history-pages", [
    ...(place.has("before") ? [link("Newest", { ...fields, before: null })] : []),
    ...(page?.older ? [link("Older", { ...fields, before: page.older })] : []),
  ]);
}
