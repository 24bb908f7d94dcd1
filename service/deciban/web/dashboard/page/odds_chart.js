// The odds of "loaded" as the throws go by, die after die, between the bounds that end a round.

import { axis, fittedPlot, Pen } from "./chart.js";
import { byId, fill, keyEntry, say } from "./dom.js";
import { count, MARKS } from "./words.js";

const PIXELS_PER_DIE = 48;
const SHORTEST_AXIS = 30;
const MOST_POINTS = 1000;

export class OddsChart {
  #chart = null;
  #current = null;
  #stretches = [];
  #span = [0, SHORTEST_AXIS];
  #range = [-1, 1];

  #plot = fittedPlot(byId("odds"), {
    padding: [4, 14, 0, 0],
    scales: { x: { time: false, range: () => this.#span }, y: { range: () => this.#range } },
    series: [{}, { paths: () => null, points: { show: false } }],
    axes: [
      axis({ size: 26, space: 70, grid: { show: false }, values: (_, at) => at.map(throwLabel) }),
      axis({ size: 84, splits: () => this.#ticks(0), values: () => this.#ticks(1) }),
    ],
    hooks: { draw: [(plot) => this.#chart && this.#draw(new Pen(plot))] },
  });

  show({ report, odds, walks, noun }, isOfOneDie) {
    const room = Math.max(1, Math.floor(byId("odds").clientWidth / PIXELS_PER_DIE));
    this.#chart = odds;
    this.#stretches = endToEnd(isOfOneDie ? [this.#joined(walks[0])] : walks.slice(-room));
    this.#current = this.#stretches.findLast(({ walk }) => walk.die === report?.die);
    this.#span = [0, Math.max(SHORTEST_AXIS, (this.#stretches.at(-1)?.end ?? 0) * 1.02)];
    this.#range = [odds.low, odds.high];
    this.#plot.setData([this.#span, this.#range]);
    this.#describe(report, isOfOneDie ? "Throw by throw, up to its verdict" : `One ${noun} after another`);
  }

  /** The worker follows only a few dice, so the page keeps the points that it has seen itself. */
  #joined(now) {
    const before = this.#current?.walk;
    const isSame = ["die", "round", "model_digest"].every((key) => before?.[key] === now[key]);
    const isLonger = before?.tone === "open" || before?.throws.at(-1) === now.throws.at(-1);
    const goesOn = isSame && isLonger && before.throws.at(-1) <= now.throws.at(-1);
    if (!goesOn || before.throws.length > MOST_POINTS) return now;
    const pairs = (walk) => walk.throws.map((thrown, at) => [thrown, walk.log_odds[at]]);
    const points = new Map([before, now].flatMap(pairs));
    const throws = [...points.keys()].sort((one, other) => one - other);
    return { ...now, throws, log_odds: throws.map((thrown) => points.get(thrown)) };
  }

  #describe(report, how) {
    const { title, key } = this.#chart;
    say("odds-title", title);
    say("odds-note", `${how}, on a log-odds scale`);
    say("odds-now", report?.odds ?? "");
    byId("odds-now").className = `toned ${report?.tone ?? ""}`;
    byId("odds").ariaLabel = report ? `${report.die}: ${report.grounds}` : "No throws yet";
    fill("odds-key", [
      ...Object.entries(key).map(([tone, words]) => keyEntry(MARKS[tone], words, tone)),
      keyEntry("┄", "several throws at once"),
    ]);
  }

  #ticks = (part) => this.#chart?.ticks.map((tick) => tick[part]) ?? [];

  #draw(pen) {
    const [left, right] = this.#span;
    for (const [value, edge, tone, label] of this.#chart.bounds) {
      const style = { align: "left", dx: 8, dy: Math.sign(edge - value) * 9, weight: 600 };
      pen.box([left, value], [right, edge], tone, 0.09);
      pen.line([[left, value], [right, value]], tone, { dash: [6, 4], width: 1.2 });
      pen.text([left, edge], label, tone, style);
    }
    for (const stretch of this.#stretches) this.#drawWalk(pen, stretch);
  }

  #drawWalk(pen, stretch) {
    const { walk } = stretch;
    const points = this.#points(stretch);
    const bold = stretch === this.#current || walk.tone === "flagged";
    const style = { width: bold ? 2.4 : 1.5, alpha: bold ? 1 : 0.75 };
    // Where the throws between two points are not known, the line says so.
    const isKnown = (at) => points[at][0] - points[at - 1][0] <= 2 * walk.stride;
    for (let from = 0, to = 1; to < points.length; to++) {
      if (to + 1 < points.length && isKnown(to + 1) === isKnown(to)) continue;
      const dash = isKnown(to) ? [] : [2, 3];
      pen.line(points.slice(from, to + 1), walk.tone, { ...style, dash });
      from = to;
    }
    pen.text(points.at(-1), MARKS[walk.tone], walk.tone, { size: bold ? 16 : 12 });
  }

  #points({ walk, start }) {
    const [low, high] = this.#range;
    const inset = (high - low) * 0.075;
    const inView = (logOdds) => Math.min(Math.max(logOdds, low + inset), high - inset);
    return walk.throws.map((thrown, at) => [start + thrown, inView(walk.log_odds[at])]);
  }
}

function endToEnd(walks) {
  let end = 0;
  return walks.map((walk) => ({ walk, start: end, end: (end += walk.throws.at(-1)) }));
}

const throwLabel = (thrown) => (thrown ? count(thrown) : "throws");
