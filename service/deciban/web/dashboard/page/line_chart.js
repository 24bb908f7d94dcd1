// Lines that hold a value from one edge to the next: a round over time, or two distributions.

import { axis, fittedPlot, Pen } from "./chart.js";
import { byId, fill, keyEntry, say } from "./dom.js";
import { count, percent } from "./words.js";

const COLOURS = ["open", "flagged", "violet", "inconclusive", "pink", "ink"];
const toneOf = ({ colour }) => (colour === null ? "quiet" : COLOURS[colour % COLOURS.length]);
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });
const [clock, day] = [{ timeStyle: "short" }, { month: "short", day: "numeric" }].map(
  (style) => new Intl.DateTimeFormat([], style),
);
const TIME_STEPS = [1, 5, 15, 60, 300, 900, 1800, 3600, 10800, 21600, 86400, 604800, 2592000, 31536000];
const PLAIN_STEPS = [...Array(15).keys()].flatMap((power) => [1, 2, 5].map((each) => each * 10 ** power));

export class LineChart {
  #id;
  #plot;
  #chart = { edges: [0, 1], lines: [], marks: [] };
  #range = [0, 1];

  constructor(id) {
    this.#id = id;
    const steps = () => (this.#chart.along === "time" ? TIME_STEPS : PLAIN_STEPS);
    const across = (_, places, ...[, , step]) => places.map((at) => this.#label(at, step));
    const up = (_, values) => values.map(this.#chart.is_share ? percent : digits.format);
    this.#plot = fittedPlot(byId(id), {
      padding: [8, 18, 0, 0],
      scales: { x: { time: false, range: () => this.#span }, y: { range: () => this.#range } },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        axis({ size: 26, space: 80, grid: { show: false }, incrs: steps, values: across }),
        axis({ size: 58, space: 40, values: up }),
      ],
      hooks: { draw: [(plot) => this.#draw(new Pen(plot))] },
    });
  }

  /** With no chart, its card is hidden. */
  show(chart) {
    byId(this.#id).closest("section").hidden = !chart;
    if (!chart) return;
    const { title, along, lines, healthy, band } = (this.#chart = chart);
    const values = [healthy, ...(band ?? []), ...lines.flatMap((each) => each.values)];
    const known = values.filter((each) => each !== null);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    const room = high - low || Math.abs(high) || 1;
    const fromZero = low >= 0 && low < room;
    this.#range = [fromZero ? 0 : low - 0.1 * room, high + 0.25 * room];
    this.#plot.setData([this.#span, this.#range]);

    const named = lines.filter((each) => each.colour !== null);
    const latest = ({ values }) => values.findLast((each) => each !== null) ?? 0;
    const written = chart.is_share ? percent : (each) => digits.format(each);
    const ends = named.map((each) => `${each.name}: ${written(latest(each))}`);
    const turns = chart.marks.map(([, , word]) => word);
    say(`${this.#id}-title`, title);
    say(`${this.#id}-note`, along === "time" ? "Over time" : `By ${along}`);
    byId(this.#id).ariaLabel = [`At the end, ${ends.join(", ")}`, ...turns].join("; ");
    fill(`${this.#id}-key`, [
      ...named.map((each) => keyEntry(each.is_dashed ? "╍" : "━", each.name, toneOf(each))),
      ...(named.length < lines.length ? [keyEntry("─", "the others")] : []),
      ...(healthy === null ? [] : [keyEntry("─", "as it should be", "cleared")]),
      ...(band ? [keyEntry("░", "within the tolerance", "cleared")] : []),
    ]);
  }

  get #span() {
    return [this.#chart.edges[0], this.#chart.edges.at(-1)];
  }

  #label(at, step) {
    if (this.#chart.along !== "time") return count(at);
    return (step < 86400 ? clock : day).format(1000 * at);
  }

  #draw(pen) {
    const { edges, lines, healthy = null, band, marks } = this.#chart;
    const [[left, right], [low, high]] = [this.#span, this.#range];
    if (band) pen.box([left, band[0] ?? low], [right, band[1] ?? high], "cleared", 0.12);
    if (healthy !== null) pen.line([[left, healthy], [right, healthy]], "cleared", { width: 1 });
    for (const line of lines) {
      const isNamed = line.colour !== null;
      const style = { width: isNamed ? 2 : 1, alpha: isNamed ? 1 : 0.35, dash: line.is_dashed ? [5, 3] : [] };
      let run = [];
      [...line.values, null].forEach((value, at) => {
        if (value !== null) return run.push([edges[at], value], [edges[at + 1], value]);
        pen.line(run, toneOf(line), style);
        run = [];
      });
    }
    marks.forEach(([at, tone, word], place) => {
      const side = at - left < right - at ? { align: "left", dx: 5 } : { align: "right", dx: -5 };
      pen.line([[at, low], [at, high]], tone, { dash: [2, 3], width: 1.2 });
      pen.text([at, high], word, tone, { ...side, dy: 8 + 15 * (place % 3), weight: 600 });
    });
  }
}
