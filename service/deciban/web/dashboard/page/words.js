// Plain numbers, and times in the reader's own zone. The worker words all the rest.

/** Each decision has a shape as well as a colour. */
export const MARKS = { accept: "▲", reject: "▼", open: "●", inconclusive: "■" };

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const dayAndTime = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const timeAlone = new Intl.DateTimeFormat([], { timeStyle: "medium" });

export const count = (number) => (Math.abs(number) < 1e7 ? whole : short).format(number);
export const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
export const milliseconds = (ms) => `${(ms < 10 ? twoDigits : whole).format(ms)} ms`;

export function when(time) {
  if (!time) return "";
  const moment = new Date(time);
  const today = moment.toDateString() === new Date().toDateString();
  return (today ? timeAlone : dayAndTime).format(moment);
}
