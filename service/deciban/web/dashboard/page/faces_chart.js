// One die's faces, against what each hypothesis expects of them.

import { axis, clipped, fittedPlot, Pen } from "./chart.js";
import { byId, fill, keyEntry, say, verdictPill } from "./dom.js";
import { count, throws } from "./words.js";

/** The shapes of the hypotheses after the first. The chart has room for no more. */
const SHAPES = ["◆", "✚", "★", "✖"];
const COUNTS = { dy: -9, weight: 600, halo: false };

export class FacesChart {
  #model = { faces: [], pmfs: [[]] };
  #counts = [];
  #top = 1;

  #plot = fittedPlot(byId("faces"), {
    padding: [8, 4, 0, 0],
    scales: {
      x: { time: false, range: () => [-0.5, Math.max(1, this.#model.faces.length) - 0.5] },
      y: { range: () => [0, this.#top] },
    },
    series: [{}, { paths: () => null, points: { show: false } }],
    axes: [
      axis({
        size: 26,
        grid: { show: false },
        splits: () => this.#labelled(),
        values: (_, places) => places.map((place) => clipped(this.#model.faces[place], 8)),
      }),
      axis({ size: 44, space: 40, values: (_, shares) => shares.map(percent) }),
    ],
    hooks: { draw: [(plot) => this.#draw(new Pen(plot), plot.data[1])] },
  });

  show({ report, model }) {
    this.#model = model;
    this.#counts = model.faces.map((face) => report?.counts[face] ?? 0);
    const shares = this.#counts.map((seen) => seen / (report?.throws || 1));
    const expected = [...model.pmfs.slice(0, SHAPES.length + 1), ...(model.edges ?? [])].flat();
    this.#top = 1.06 * Math.max(...shares, 1.25 * Math.max(...expected));
    this.#plot.setData([model.faces.map((_, place) => place), shares]);
    this.#describe(report);
  }

  #describe(report) {
    const { faces, hypotheses, edges, name } = this.#model;
    const details = report && [
      `${throws(report.throws)}${report.round > 1 ? ` in round ${report.round}` : ""}`,
      ...(report.late ? [`${count(report.late)} late`] : []),
      ...(report.cleared && !report.code ? [`${Math.floor(100 * report.cleared)}% cleared`] : []),
      ...(report.action ? [`best action: ${report.action}`] : []),
      ...(report.alerts ?? []).map((alert) => `${alert.kind} at throw ${count(alert.throw)}`),
    ];
    say("faces-title", report ? `Faces of ${report.die}` : "Faces");
    say("faces-note", details?.join(" · ") ?? `What the model ${name} expects`);
    fill("faces-verdict", report ? [verdictPill(report)] : []);
    byId("faces").ariaLabel = faces.map((face, at) => `${face}: ${this.#counts[at]}`).join(", ");
    fill("faces-key", [
      keyEntry("▮", "thrown", "open"),
      keyEntry("━", hypotheses[0], "reject"),
      ...(edges ? [keyEntry("░", "within the tolerance", "reject")] : []),
      ...hypotheses.slice(1, SHAPES.length + 1).map((each, at) => keyEntry(SHAPES[at], each, "accept")),
    ]);
  }

  /** As many faces as have room for their names. */
  #labelled() {
    const { faces } = this.#model;
    const widest = 8 * Math.min(8, Math.max(1, ...faces.map((face) => face.length))) + 10;
    const stride = Math.ceil((faces.length * widest) / Math.max(1, byId("faces").clientWidth - 48));
    return faces.map((_, place) => place).filter((place) => place % stride === 0);
  }

  #draw(pen, shares) {
    const { pmfs, edges } = this.#model;
    const room = pen.width(1);
    const hasRoom = room > 7 * count(Math.max(0, ...this.#counts)).length + 4;
    shares.forEach((share, x) => {
      if (edges) pen.box([x - 0.44, edges[0][x]], [x + 0.44, edges[1][x]], "reject", 0.16);
      pen.box([x - 0.32, 0], [x + 0.32, share], "open", 0.42);
      pen.line([[x - 0.44, pmfs[0][x]], [x + 0.44, pmfs[0][x]]], "reject", { width: 2.5 });
      pmfs.slice(1, SHAPES.length + 1).forEach((pmf, at) => {
        pen.text([x, pmf[x]], SHAPES[at], "accept", { size: Math.max(6, Math.min(15, room)) });
      });
      if (share && hasRoom) pen.text([x, 0], count(this.#counts[x]), "ink", COUNTS);
    });
  }
}

const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
