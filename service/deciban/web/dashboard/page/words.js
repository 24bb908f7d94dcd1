// Numbers and verdicts, as people read them.

/** Each decision has a shape as well as a colour. */
export const MARKS = { accept: "▲", reject: "▼", open: "●", inconclusive: "■" };

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const dayAndTime = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const timeAlone = new Intl.DateTimeFormat([], { timeStyle: "medium" });

export const count = (number) => (Math.abs(number) < 1e7 ? whole : short).format(number);
export const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
export const throws = (number) => counted(number, "throw", "throws");
export const milliseconds = (ms) => `${(ms < 10 ? twoDigits : whole).format(ms)} ms`;

/** A probability, with two digits of its distance from certainty. It never rounds to 0 or 100. */
export function chance(logOdds) {
  const doubt = 100 / (1 + Math.exp(Math.abs(logOdds)));
  if (doubt < 0.99e-4) return logOdds > 0 ? ">99.9999%" : "<0.0001%";
  const rounded = Number(doubt.toPrecision(2));
  return `${Number((logOdds > 0 ? 100 - rounded : rounded).toFixed(5))}%`;
}

/** A Bayes factor, which is all that a model with no prior has. */
export function factor(logOdds) {
  const size = Math.exp(Math.abs(logOdds));
  const text = size > 1e12 ? ">1T" : (size < 1e4 ? twoDigits : short).format(size);
  if (text === "1") return "1 : 1";
  return logOdds > 0 ? `${text} : 1` : `1 : ${text}`;
}

export const hasPrior = (report) => typeof report.lower === "number";
export const odds = (report) => (hasPrior(report) ? chance : factor)(report.log_odds);
export const sureness = (report) => `${hasPrior(report) ? "chance" : "evidence"} ${odds(report)}`;

/** With no known bias, "loaded" can mean very slightly so. Then the size is given too. */
export function grounds(row) {
  const standing = `${odds(row)} after ${throws(row.throws)}`;
  return row.bias ? `${standing}; ${row.bias}` : standing;
}

export function when(time) {
  if (!time) return "";
  const moment = new Date(time);
  const today = moment.toDateString() === new Date().toDateString();
  return (today ? timeAlone : dayAndTime).format(moment);
}
