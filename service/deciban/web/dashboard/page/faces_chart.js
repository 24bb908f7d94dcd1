// One die's faces, against what each hypothesis expects of them.

import { axis, clipped, fittedPlot, Pen } from "./chart.js";
import { byId, fill, keyEntry, say, verdictPill } from "./dom.js";
import { count } from "./words.js";

const SHAPES = ["◆", "✚", "★", "✖"];
const COUNTS = { dy: -9, weight: 600, halo: false };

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
        size: 26,
        grid: { show: false },
        splits: () => this.#labelled(),
        values: (_, places) => places.map((place) => clipped(this.#chart.faces[place], 8)),
      }),
      axis({ size: 44, space: 40, values: (_, shares) => shares.map(percent) }),
    ],
    hooks: { draw: [(plot) => this.#draw(new Pen(plot), plot.data[1])] },
  });

  show({ report, note, faces: chart }) {
    const { faces, counts, shares, expected, marks, band } = (this.#chart = chart);
    this.#plot.setData([faces.map((_, place) => place), shares]);
    say("faces-title", report ? `Faces of ${report.die}` : "Faces");
    say("faces-note", note);
    fill("faces-verdict", report ? [verdictPill(report)] : []);
    byId("faces").ariaLabel = faces.map((face, at) => `${face}: ${counts[at]}`).join(", ");
    fill("faces-key", [
      keyEntry("▮", "thrown", "open"),
      ...(expected ? [keyEntry("━", expected[0], "reject")] : []),
      ...(band ? [keyEntry("░", "within the tolerance", "reject")] : []),
      ...marks.map(([name], at) => keyEntry(SHAPES[at], name, "accept")),
    ]);
  }

  /** As many faces as have room for their names. */
  #labelled() {
    const { faces } = this.#chart;
    const widest = 8 * Math.min(8, Math.max(1, ...faces.map((face) => face.length))) + 10;
    const stride = Math.ceil((faces.length * widest) / Math.max(1, byId("faces").clientWidth - 48));
    return faces.map((_, place) => place).filter((place) => place % stride === 0);
  }

  #draw(pen, shares) {
    const { counts, expected, marks, band } = this.#chart;
    const room = pen.width(1);
    const hasRoom = room > 7 * count(Math.max(0, ...counts)).length + 4;
    shares.forEach((share, x) => {
      if (band) pen.box([x - 0.44, band[0][x]], [x + 0.44, band[1][x]], "reject", 0.16);
      pen.box([x - 0.32, 0], [x + 0.32, share], "open", 0.42);
      const level = expected?.[1][x];
      if (expected) pen.line([[x - 0.44, level], [x + 0.44, level]], "reject", { width: 2.5 });
      marks.forEach(([, pmf], at) => {
        pen.text([x, pmf[x]], SHAPES[at], "accept", { size: Math.max(6, Math.min(15, room)) });
      });
      if (share && hasRoom) pen.text([x, 0], count(counts[x]), "ink", COUNTS);
    });
  }
}

const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
