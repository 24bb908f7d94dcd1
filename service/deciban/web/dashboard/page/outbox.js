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
  #latest = 0;

  constructor() {
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden) return;
      this.release(); // A phone may never wake this page again.
      if (this.#next.length) request(...asRequest(this.#next), { keepalive: true });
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
    this.#queue({ ...thrown, seq, due: Date.now() + HOLD });
    this.release(MOST_HELD);
  }

  /** It takes its turn among the throws. */
  reset(die) {
    this.release();
    this.#queue({ die, isReset: true, due: 0 });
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
    for (let some; (some = this.#next).length; ) {
      for (const each of some) each.due = 0; // Even if the clock is put back.
      const { status, answer, trouble } = await request(...asRequest(some));
      const isSettled = some[0].isReset ? [200, 404].includes(status) : answer?.reports;
      if (!isSettled) return { trouble, refusals };
      refusals.push(...(answer.errors ?? []));
      this.#drop(some);
    }
    return { refusals };
  }

  /** A reset, or the throws before one. */
  get #next() {
    const some = this.due.slice(0, MOST_AT_ONCE);
    const reset = some.findIndex((each) => each.isReset);
    return reset < 0 ? some : some.slice(0, reset || 1);
  }

  #queue(item) {
    this.#latest = Math.max(Date.now(), this.#latest + 0.01);
    this.#waiting.push(store({ ...item, source: this.#source, made: this.#latest }));
  }

  #drop(throws) {
    this.#waiting = this.#waiting.filter((each) => !throws.includes(each));
    for (const each of throws) withStorage((storage) => storage.removeItem(key(each)));
  }
}

const key = ({ source, made }) => `${SHELF}${source} ${made}`;

function asRequest(some) {
  const [{ isReset, die, source, made }] = some;
  if (!isReset) return ["v1/throws", some.map(({ made, due, ...thrown }) => thrown)];
  return [`v1/dice/${encodeURIComponent(die)}/reset`, { transaction: `${source} ${made}` }];
}

function store(thrown) {
  withStorage((storage) => storage.setItem(key(thrown), JSON.stringify(thrown)));
  return thrown;
}

function stored() {
  const mine = (withStorage(Object.entries) ?? []).filter(([name]) => name.startsWith(SHELF));
  const throws = mine.map(([, text]) => JSON.parse(text));
  return throws.sort((one, other) => one.made - other.made);
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // The browser may forbid storage.
  }
}
