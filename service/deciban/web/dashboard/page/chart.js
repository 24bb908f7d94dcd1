// What the two charts share: a uPlot that fits its box, and a pen for what uPlot does not draw.

import { palette } from "./theme.js";

const FAMILY = '-apple-system, "Segoe UI", Roboto, system-ui, sans-serif';

export function fittedPlot(box, options) {
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const still = { legend: { show: false }, cursor: { show: false } };
  const plot = new uPlot({ ...size(), ...still, ...options }, [[], []], box);
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  return plot;
}

export const axis = (options) => ({
  font: `12px ${FAMILY}`,
  stroke: () => palette.quiet,
  grid: { stroke: () => palette.line, width: 1 },
  ticks: { show: false },
  ...options,
});

export const clipped = (text, length) =>
  [...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text;

/** Draws at the data's coordinates. Sizes and nudges are in CSS pixels. */
export class Pen {
  #plot;
  #ink;

  constructor(plot) {
    this.#plot = plot;
    this.#ink = plot.ctx;
  }

  /** How wide a stretch of the x axis is. */
  width(span) {
    return this.#plot.valToPos(span, "x") - this.#plot.valToPos(0, "x");
  }

  line(points, tone, { width = 1.5, dash = [], alpha = 1 } = {}) {
    this.#with(tone, alpha, (ink) => {
      ink.lineWidth = width * uPlot.pxRatio;
      ink.lineJoin = "round";
      ink.setLineDash(dash.map((length) => length * uPlot.pxRatio));
      ink.beginPath();
      for (const point of points) ink.lineTo(...this.#at(point));
      ink.stroke();
    });
  }

  box(corner, opposite, tone, alpha) {
    const [[left, top], [right, bottom]] = [this.#at(corner), this.#at(opposite)];
    this.#with(tone, alpha, (ink) => ink.fillRect(left, top, right - left, bottom - top));
  }

  text(point, text, tone, style = {}) {
    const { align = "center", dx = 0, dy = 0, size = 12, weight = 400, halo = true } = style;
    const [x, y] = this.#at(point);
    const place = [x + dx * uPlot.pxRatio, y + dy * uPlot.pxRatio];
    this.#with(tone, 1, (ink) => {
      ink.font = `${weight} ${size * uPlot.pxRatio}px ${FAMILY}`;
      Object.assign(ink, { textAlign: align, textBaseline: "middle", lineJoin: "round" });
      Object.assign(ink, { strokeStyle: palette.card, lineWidth: 3 * uPlot.pxRatio });
      if (halo) ink.strokeText(text, ...place);
      ink.fillText(text, ...place);
    });
  }

  #at([x, y]) {
    return [this.#plot.valToPos(x, "x", true), this.#plot.valToPos(y, "y", true)];
  }

  #with(tone, alpha, draw) {
    const [ink, colour] = [this.#ink, palette[tone]];
    ink.save();
    draw(Object.assign(ink, { fillStyle: colour, strokeStyle: colour, globalAlpha: alpha }));
    ink.restore();
  }
}
