// The worker's totals, and why it refused what it refused.

import { byId, element, figure, fill } from "./dom.js";
import { count, milliseconds, when } from "./words.js";

export function showHealth({ totals, rates, latency: [p50, p99], complaints }) {
  const latency = (ms) => (ms ? milliseconds(ms) : "–");
  const fault = (name, total) =>
    total ? figure(`! ${name}`, count(total), "alert") : figure(name, "0");
  fill("figures", [
    figure("Throws", count(totals.throws)),
    figure("Latency, p50", latency(p50)),
    figure("Latency, p99", latency(p99)),
    fault("Refused", totals.invalid),
    fault("Missing", totals.missing),
    ...(totals.losses ? [fault("Losses", totals.losses)] : []),
    ...(totals.uncertain ? [fault("Uncertain", totals.uncertain)] : []),
    figure("Duplicates", count(totals.duplicates)),
    figure("Throws a second", count(rates.at(-1) ?? 0)),
  ]);

  const reasons = complaints.map(([time, what, reason]) => `${what} at ${when(time)}: ${reason}`);
  if (totals.invalid && !reasons.length) reasons.push("Refused before this worker last started.");
  fill("complaints", reasons.map((reason) => element("li", "", reason)));
  byId("complaints").hidden = !reasons.length;

  const top = Math.max(1, ...rates);
  const padded = [...Array(60).fill(0), ...rates].slice(-60);
  const points = padded.map((rate, at) => `${at},${19 - (18 * rate) / top}`);
  byId("rates").setAttribute("d", `M-2,22 L-2,19 L${points.join(" ")} h2 V22`);
}
