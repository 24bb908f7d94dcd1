// Whether the worker is well, and whether this page can be believed.

import { byId, figure, fill, say } from "./dom.js";
import { count, milliseconds, when } from "./words.js";

export function showLink({ online, trouble, broker, prefix }, paused) {
  say("where", `${broker} · ${prefix}/#`);
  if (!online) setLink("✕ No broker", "accept", `Not taking throws: ${trouble ?? "subscribing"}`);
  else if (paused) setLink("■ Paused", "inconclusive");
  else setLink("● Live", "reject");
  document.body.classList.remove("stale");
}

export function showStale(heard) {
  const since = heard ? `This page shows how things stood at ${when(heard)}. ` : "";
  setLink("! Stale", "inconclusive", `The worker does not answer. ${since}Reconnecting…`);
  document.body.classList.add("stale");
}

export function showHealth({ online, metrics, rates }) {
  if (!metrics) return;
  const latency = (ms) => (ms ? milliseconds(ms) : "–");
  const fault = (name, total) =>
    total ? figure(`! ${name}`, count(total), "inconclusive") : figure(name, "0");
  fill("figures", [
    figure("Throws", count(metrics.throws)),
    figure("Latency, p50", latency(metrics.latency_p50_ms)),
    figure("Latency, p99", latency(metrics.latency_p99_ms)),
    fault("Refused", metrics.invalid),
    fault("Missing", metrics.missing),
    ...(metrics.losses ? [fault("Losses", metrics.losses)] : []),
    ...(metrics.uncertain ? [fault("Uncertain", metrics.uncertain)] : []),
    figure("Duplicates", count(metrics.duplicates)),
    figure("Throws a second", count(online ? metrics.throws_per_second : 0)),
  ]);
  const top = Math.max(1, ...rates);
  const padded = [...Array(60).fill(0), ...rates].slice(-60);
  const points = padded.map((rate, at) => `${at},${19 - (18 * rate) / top}`);
  byId("rates").setAttribute("d", `M-2,22 L-2,19 L${points.join(" ")} h2 V22`);
}

function setLink(words, tone, warning = "") {
  say("link", words);
  byId("link").className = `pill ${tone}`;
  say("warning", warning);
  byId("warning").hidden = !warning;
}
