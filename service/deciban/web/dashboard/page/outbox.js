// What is done by hand, from the tap until the worker has it on disk.
//
// Each step is stored in the browser until it is confirmed. It is numbered, or has a transaction,
// so whichever page finds it may send it, as often as it takes. A slip is a step of its own.

import { request } from "./connection.js";

const MOST_AT_ONCE = 50;
const SHELF = `deciban-throw ${location.pathname} `;

export class Outbox {
  /** Each load of the page is a sender of its own, so two never use one number. */
  #source = `page-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
  #numbers = new Map();
  #latest = 0;
  waiting = stored();

  constructor() {
    document.addEventListener("visibilitychange", () => {
      // A phone may never wake this page again.
      if (document.hidden && this.#next.length) request(...asRequest(this.#next), { keepalive: true });
    });
  }

  /** The throws of a die that wait, and have not been taken back. */
  throwsOf(die) {
    const own = this.waiting.filter((each) => each.die === die);
    const since = own.slice(own.findLastIndex((each) => each.isReset) + 1);
    const isBack = ({ source, seq }) => since.some(({ slip }) => slip?.source === source && slip.seq === seq);
    return since.filter((each) => each.seq && !isBack(each));
  }

  /** How many throws that the worker has of a die wait to be taken back. */
  slipsOf(die) {
    const own = this.waiting.filter((each) => each.die === die);
    const isHere = ({ source, seq }) => own.some((each) => each.source === source && each.seq === seq);
    return own.filter(({ mark, slip }) => mark || (slip && !isHere(slip))).length;
  }

  add(thrown) {
    const seq = (this.#numbers.get(thrown.die) ?? 0) + 1;
    this.#numbers.set(thrown.die, seq);
    this.#queue({ ...thrown, seq });
    return { source: this.#source, seq };
  }

  reset(die, forget) {
    this.#queue({ die, isReset: true, forget });
  }

  /** A throw that the worker has listed has a `mark`, and one that waits here has its number. */
  takeBack(die, { mark, source, seq }) {
    this.#queue(mark ? { die, mark } : { die, slip: { source, seq } });
  }

  /** Gives `trouble` if that must be tried again, or else the `refusals`. */
  async send() {
    const refusals = [];
    for (let some; (some = this.#next).length; ) {
      const { status, answer, trouble } = await request(...asRequest(some));
      const isSettled = some[0].seq ? answer?.reports : [200, 400, 404].includes(status);
      if (!isSettled) return { trouble, refusals };
      refusals.push(...(answer.errors ?? []).map((each) => `Not counted: ${each}`));
      if (trouble && !some[0].seq && !some[0].isReset) refusals.push(`Not taken back: ${trouble}`);
      this.waiting = this.waiting.filter((each) => !some.includes(each));
      for (const each of some) withStorage((storage) => storage.removeItem(key(each)));
    }
    return { refusals };
  }

  /** Some throws, or one other step. */
  get #next() {
    const some = this.waiting.slice(0, MOST_AT_ONCE);
    const other = some.findIndex((each) => !each.seq);
    return other < 0 ? some : some.slice(0, other || 1);
  }

  #queue(step) {
    this.#latest = Math.max(Date.now(), this.#latest + 0.01);
    const item = { ...step, source: this.#source, made: this.#latest };
    withStorage((storage) => storage.setItem(key(item), JSON.stringify(item)));
    this.waiting.push(item);
  }
}

const key = ({ source, made }) => `${SHELF}${source} ${made}`;

function asRequest(some) {
  const [{ die, seq, mark, slip, forget, source, made }] = some;
  const [path, transaction] = [`v1/dice/${encodeURIComponent(die)}`, `${source} ${made}`];
  if (seq) return ["v1/throws", some.map(({ made, ...thrown }) => thrown)];
  if (mark) return ["api/retract", { die, seq: mark, transaction }];
  return slip ? [`${path}/retract`, { ...slip, transaction }] : [`${path}/reset`, { forget, transaction }];
}

function stored() {
  const mine = (withStorage(Object.entries) ?? []).filter(([name]) => name.startsWith(SHELF));
  const steps = mine.map(([, text]) => JSON.parse(text));
  return steps.sort((one, other) => one.made - other.made);
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // The browser may forbid storage.
  }
}
