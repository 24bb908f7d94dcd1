// Throws made by hand, from the tap until the worker has them on disk.
//
// The worker cannot uncount a throw, so each waits here a while, and can be taken back until it is
// due. It is stored in the browser until it is confirmed, and numbered, so whichever page finds it
// may send it, as often as it takes.

import { request } from "./connection.js";

const HOLD = 10_000;
const MOST_HELD = 30;
const MOST_AT_ONCE = 200;
const SHELF = `deciban-throw ${location.pathname} `;

export class Outbox {
  /** Each load of the page is a sender of its own, so two never use one number. */
  #source = `page-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
  #numbers = new Map();
  #waiting = stored();

  constructor() {
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden || !this.#waiting.length) return;
      this.release(); // A phone may never wake this page again.
      request("v1/throws", this.due.slice(0, MOST_AT_ONCE).map(payload), { keepalive: true });
    });
  }

  /** This page's throws that can still be taken back. */
  get held() {
    return this.#waiting.filter((each) => each.source === this.#source && each.due > Date.now());
  }

  get due() {
    return this.#waiting.filter((each) => each.due <= Date.now());
  }

  add(thrown) {
    const seq = (this.#numbers.get(thrown.die) ?? 0) + 1;
    this.#numbers.set(thrown.die, seq);
    const made = Date.now();
    this.#waiting.push(store({ ...thrown, source: this.#source, seq, made, due: made + HOLD }));
    this.release(MOST_HELD);
  }

  /** Gives the throw, if the latest was still held. */
  takeBack() {
    const last = this.held.at(-1);
    if (!last) return null;
    this.#drop([last]);
    this.#numbers.set(last.die, last.seq - 1);
    return last;
  }

  /** Makes all but the latest few due now. */
  release(keeping = 0) {
    const { held } = this;
    for (const each of held.slice(0, Math.max(0, held.length - keeping))) {
      store(Object.assign(each, { due: 0 }));
    }
  }

  /** Sends what is due. Gives `trouble` if that must be tried again, or else the `refusals`. */
  async send() {
    const refusals = [];
    for (let some; (some = this.due.slice(0, MOST_AT_ONCE)).length; ) {
      for (const each of some) each.due = 0; // Even if the clock is put back.
      const { answer, trouble } = await request("v1/throws", some.map(payload));
      if (!answer?.reports) return { trouble, refusals };
      refusals.push(...answer.errors);
      this.#drop(some);
    }
    return { refusals };
  }

  #drop(throws) {
    this.#waiting = this.#waiting.filter((each) => !throws.includes(each));
    for (const each of throws) withStorage((storage) => storage.removeItem(key(each)));
  }
}

const payload = ({ made, due, ...thrown }) => thrown;
const key = ({ source, seq, die }) => `${SHELF}${source} ${seq} ${die}`;

function store(thrown) {
  withStorage((storage) => storage.setItem(key(thrown), JSON.stringify(thrown)));
  return thrown;
}

function stored() {
  const mine = (withStorage(Object.entries) ?? []).filter(([name]) => name.startsWith(SHELF));
  const throws = mine.map(([, text]) => JSON.parse(text));
  return throws.sort((one, other) => one.made - other.made || one.seq - other.seq);
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // The browser may forbid storage.
  }
}
