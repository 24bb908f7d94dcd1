// The odds of "loaded" as the throws go by, die after die, between the bounds that end a round.

import { axis, clipped, fittedPlot, Pen } from "./chart.js";
import { byId, fill, keyEntry, say } from "./dom.js";
import { chance, count, factor, hasPrior, MARKS, odds, sureness, throws } from "./words.js";

const PIXELS_PER_DIE = 48;
const SHORTEST_AXIS = 30;

export class OddsChart {
  #model = null;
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
      axis({ size: 68, splits: () => this.#ticks(), values: (_, at) => at.map(this.#label) }),
    ],
    hooks: { draw: [(plot) => this.#model && this.#draw(new Pen(plot))] },
  });

  show({ report, model, walks }, chosen) {
    const room = Math.max(1, Math.floor(byId("odds").clientWidth / PIXELS_PER_DIE));
    this.#model = model;
    this.#stretches = endToEnd(walks.slice(-room));
    this.#current = this.#stretches.findLast(({ walk }) => walk.die === report?.die);
    this.#span = [0, Math.max(SHORTEST_AXIS, (this.#stretches.at(-1)?.end ?? 0) * 1.02)];
    const lowest = model.lower ?? Math.min(-3, ...walks.flatMap((walk) => walk.log_odds));
    const margin = (model.upper - lowest) * 0.19;
    this.#range = [lowest - margin, model.upper + margin];
    this.#plot.setData([this.#span, this.#range]);
    this.#describe(report, chosen);
  }

  #describe(report, chosen) {
    const [fair, ...others] = this.#model.verdicts;
    const loaded = others.length > 1 ? `not ${fair}` : others[0];
    const kind = hasPrior(this.#model) ? "Chance" : "Evidence";
    const standing = report ? `${report.die}: ${sureness(report)}, ${throws(report.throws)}` : "";
    say("odds-title", `${kind} that the die is ${loaded}`);
    say("odds-note", `${chosen ? "Throw by throw" : "Die after die"}, on a log-odds scale`);
    say("odds-now", report ? odds(report) : "");
    byId("odds-now").className = `toned ${report?.decision ?? ""}`;
    byId("odds").ariaLabel = standing || "No throws yet";
    fill("odds-key", [
      keyEntry(MARKS.accept, loaded, "accept"),
      keyEntry(MARKS.reject, fair, "reject"),
      keyEntry(MARKS.open, "undecided", "open"),
      keyEntry("┄", "several throws at once"),
    ]);
  }

  #label = (logOdds) => (this.#model && hasPrior(this.#model) ? chance : factor)(logOdds);

  /** At 50%, 10%, 1%... and their mirrors; or with no prior, at powers of ten. */
  #ticks() {
    if (!this.#model) return [];
    const [low, high] = this.#range;
    const stride = Math.ceil((high - low) / Math.LN10 / 9);
    const ticks = [];
    for (let power = Math.floor(low / Math.LN10); power <= high / Math.LN10 + 1; power++) {
      const size = Math.log(10 ** Math.abs(power) - (hasPrior(this.#model) && power ? 1 : 0));
      if (power % stride === 0) ticks.push(Math.sign(power) * size);
    }
    return ticks.filter((tick) => low <= tick && tick <= high);
  }

  #draw(pen) {
    const { lower, upper, verdicts } = this.#model;
    const [low, high] = this.#range;
    const loaded = verdicts.length > 2 ? "decided" : verdicts[1];
    const named = (name) => (hasPrior(this.#model) ? `${name} = ` : "");
    this.#drawBound(pen, upper, high, "accept", `${clipped(loaded, 20)} at ${named("p2")}`);
    if (lower !== null) {
      this.#drawBound(pen, lower, low, "reject", `${clipped(verdicts[0], 20)} at ${named("p1")}`);
    }
    for (const stretch of this.#stretches) this.#drawWalk(pen, stretch);
  }

  #drawBound(pen, bound, edge, tone, words) {
    const [left, right] = this.#span;
    const style = { align: "left", dx: 8, dy: Math.sign(edge - bound) * 9, weight: 600 };
    pen.box([left, bound], [right, edge], tone, 0.09);
    pen.line([[left, bound], [right, bound]], tone, { dash: [6, 4], width: 1.2 });
    pen.text([left, edge], words + this.#label(bound), tone, style);
  }

  #drawWalk(pen, stretch) {
    const { walk } = stretch;
    const points = this.#points(stretch);
    const bold = stretch === this.#current || walk.decision === "accept";
    const style = { width: bold ? 2.4 : 1.5, alpha: bold ? 1 : 0.75 };
    // Where the throws between two points are not known, the line says so.
    const isKnown = (at) => points[at][0] - points[at - 1][0] <= 2 * walk.stride;
    for (let from = 0, to = 1; to < points.length; to++) {
      if (to + 1 < points.length && isKnown(to + 1) === isKnown(to)) continue;
      const dash = isKnown(to) ? [] : [2, 3];
      pen.line(points.slice(from, to + 1), walk.decision, { ...style, dash });
      from = to;
    }
    pen.text(points.at(-1), MARKS[walk.decision], walk.decision, { size: bold ? 16 : 12 });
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
