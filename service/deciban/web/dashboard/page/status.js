// Whether what the page shows can be believed, and if not, why not.

import { byId, say, warn } from "./dom.js";
import { when } from "./words.js";

const LIVE_WITHIN = 3000;

/** `asOf` is the moment of the figures on show. */
export function showStatus({ lost, trouble, stalls, paused, asOf }) {
  const stood = asOf ? `This page shows how things stood at ${when(asOf)}.` : "";
  if (lost) setLink("! Stale", "alert", `${lost} ${stood} Reconnecting…`);
  else if (trouble) setLink("✕ No broker", "flagged", `Not taking throws: ${trouble}`);
  else if (stalls.length) setLink("✕ Stalled", "flagged", `Held up: ${stalls[0]}`);
  else if (paused) setLink("■ Paused", "alert", `Paused. ${stood}`);
  else if (!asOf) setLink("Loading", "open");
  else if (Date.now() - asOf <= LIVE_WITHIN) setLink("● Live", "cleared");
  else setLink(`As of ${Math.round((Date.now() - asOf) / 1000)} s ago`, "alert");
  document.body.classList.toggle("stale", Boolean(lost));
  say("pause", paused ? "Resume" : "Pause");
}

function setLink(words, tone, warning) {
  say("link", words);
  byId("link").className = `pill ${tone}`;
  warn("warning", warning);
}
