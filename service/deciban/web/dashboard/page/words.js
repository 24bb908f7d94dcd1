// Plain numbers, and times in the reader's own zone. The worker words all the rest.

/** Each tone has a shape as well as a colour. */
export const MARKS = {
  flagged: "▲",
  cleared: "▼",
  open: "●",
  inconclusive: "■",
  changed: "◆",
  alert: "!",
};

/** What the worker's models judge. */
export const nouns = { one: "die", many: "dice" };

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const dayAndTime = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

export const count = (number) => (Math.abs(number) < 1e7 ? whole : short).format(number);
export const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
export const milliseconds = (ms) => `${(ms < 10 ? twoDigits : whole).format(ms)} ms`;
export const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;

/** Always with its day, for a page may stay open past midnight. */
export const when = (time) => (time ? dayAndTime.format(new Date(time)) : "");
