// One die's faces, against what each hypothesis expects of them.

import { axis, clipped, fittedPlot, Pen } from "./chart.js";
import { byId, fill, keyEntry, pill, say } from "./dom.js";
import { rangeRows } from "./ranges.js";
import { count, percent } from "./words.js";

const SHAPES = ["◆", "✚", "★", "✖"];
const COUNTS = { dy: -9, weight: 600, halo: false };
const LETTER = 7;
const MOST_NAMED = 6;

export class FacesChart {
  #chart = { faces: [], counts: [], top: 1 };

  #plot = fittedPlot(byId("faces"), {
    padding: [8, 4, 0, 0],
    scales: {
      x: { time: false, range: () => [-0.5, Math.max(1, this.#chart.faces.length) - 0.5] },
      y: { range: () => [0, this.#chart.top] },
    },
    series: [{}, { paths: () => null, points: { show: false } }],
    axes: [
      axis({
        size: 38,
        grid: { show: false },
        splits: () => this.#labels().map(([place]) => place),
        values: () => this.#labels().map(([, label]) => label),
      }),
      axis({ size: 46, space: 40, values: (_, shares) => shares.map(percent) }),
    ],
    hooks: { draw: [(plot) => this.#draw(new Pen(plot), plot.data[1])] },
  });

  show({ report, note, faces: chart }) {
    const { title, faces, counts, shares, intervals, off, expected, marks, band } = chart;
    byId("faces").hidden = Boolean(chart.ranges);
    fill("ranges", chart.ranges ? rangeRows(chart.ranges) : []);
    this.#chart = chart;
    this.#plot.setData([faces.map((_, place) => place), shares]);
    say("faces-title", report ? `${report.die}: ${title[0].toLowerCase()}${title.slice(1)}` : title);
    say("faces-note", note);
    fill("faces-verdict", report ? [pill(report)] : []);
    byId("faces").ariaLabel = faces.map((face, at) => `${face}: ${counts[at]}`).join(", ");
    if (chart.ranges) {
      const key = [keyEntry("●", "estimate, with where the truth lies (95% sure)", "open")];
      return fill("faces-key", [...key, keyEntry("░", "within the tolerance", "cleared")]);
    }
    const named = off.slice(0, MOST_NAMED).map((at) => `${faces[at]} (${percent(shares[at])})`);
    if (off.length > MOST_NAMED) named.push(`${count(off.length - MOST_NAMED)} more`);
    fill("faces-key", [
      keyEntry("▮", "thrown", "open"),
      ...(off.length ? [keyEntry("▮", `surely off: ${named.join(", ")}`, "flagged")] : []),
      ...(intervals ? [keyEntry("│", "true share, 95% sure")] : []),
      ...(expected ? [keyEntry("━", expected[0], "cleared")] : []),
      ...(band ? [keyEntry("░", "within the tolerance", "cleared")] : []),
      ...marks.map(([name], at) => keyEntry(SHAPES[at], name, "flagged")),
    ]);
  }

  /** Every face, on two lines if need be. Of very many, as many as have room. */
  #labels() {
    const { faces } = this.#chart;
    const room = Math.max(1, byId("faces").clientWidth - 50) / Math.max(1, faces.length);
    const longest = Math.max(1, ...faces.map((face) => face.length));
    if (room >= LETTER * longest + 4) return faces.map((face, place) => [place, face]);
    const stride = Math.ceil((LETTER * Math.min(longest, 4) + 4) / (2 * room));
    const letters = Math.max(4, Math.floor((2 * room * stride) / LETTER) - 1);
    return faces
      .map((face, place) => [place, ((place / stride) % 2 ? "\n" : "") + clipped(face, letters)])
      .filter(([place]) => place % stride === 0);
  }

  #draw(pen, shares) {
    const { counts, intervals, off, top, expected, marks, band } = this.#chart;
    const room = pen.width(1);
    const hasRoom = room > LETTER * count(Math.max(0, ...counts)).length + 4;
    shares.forEach((share, x) => {
      const isOff = off.includes(x);
      if (band) pen.box([x - 0.44, band[0][x]], [x + 0.44, Math.min(top, band[1][x])], "cleared", 0.16);
      pen.box([x - 0.32, 0], [x + 0.32, share], isOff ? "flagged" : "open", isOff ? 0.6 : 0.42);
      if (intervals) {
        const whisker = intervals[x].map((end) => [x + 0.2, Math.min(end, top)]);
        pen.line(whisker, "ink", { width: Math.min(1.2, room / 4), alpha: 0.7 });
      }
      const level = expected?.[1][x];
      if (expected) pen.line([[x - 0.44, level], [x + 0.44, level]], "cleared", { width: 2.5 });
      marks.forEach(([, pmf], at) => {
        pen.text([x, pmf[x]], SHAPES[at], "flagged", { size: Math.max(6, Math.min(15, room)) });
      });
      if (share && hasRoom) pen.text([x, 0], count(counts[x]), "ink", COUNTS);
    });
  }
}
