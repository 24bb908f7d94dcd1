// The link to the worker. It reconnects for ever, and can say why it is down.

const PATIENCE = 6000;
const RETRY_AFTER = 1000;
const NO_ANSWER = "The worker does not answer.";
const CAUSES = {
  401: "The worker no longer accepts this page's token. Reload, and give the new one.",
};

/** Without any login in the page's own address, which `fetch` would refuse. */
const address = (path) => new URL(path, location.origin + location.pathname);

/** Gives `{status, answer, trouble}`, and never fails. With a body it is a POST. */
export async function request(path, body, options = {}) {
  try {
    const response = await fetch(address(path), {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      signal: AbortSignal.timeout(PATIENCE),
      ...options,
    });
    const { status, ok } = response;
    const answer = await response.json();
    const cause = CAUSES[status] ?? answer.error ?? answer.errors?.join(" ");
    return { status, answer, trouble: ok ? null : cause };
  } catch {
    return { trouble: NO_ANSWER };
  }
}

/** `handlers` has one for each section of the stream. */
export function connect(handlers, onOpen, onLost) {
  let source, timer;

  function open() {
    source?.close();
    clearTimeout(timer);
    // A hidden tab would use up one of the six connections that a browser allows.
    if (document.hidden) return;
    source = new EventSource(address("api/events"));
    for (const [section, handle] of Object.entries(handlers)) {
      source.addEventListener(section, ({ data }) => {
        expectNews();
        handle(JSON.parse(data));
      });
    }
    source.onopen = onOpen;
    source.onerror = diagnose;
    expectNews();
  }

  function expectNews() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      onLost(NO_ANSWER);
      open();
    }, PATIENCE);
  }

  /** A stream that fails does not say why, and a plain request does. */
  async function diagnose({ target }) {
    target.close();
    const { trouble } = await request("api/events", null, { headers: { Accept: "application/json" } });
    if (target !== source) return;
    onLost(trouble ?? NO_ANSWER);
    clearTimeout(timer);
    timer = setTimeout(open, RETRY_AFTER);
  }

  document.addEventListener("visibilitychange", open);
  open();
}

/** A question of this page's own. Only one is under way at a time, and only the latest counts. */
export class Question {
  /** The latest answer, or `{refusal}`; and when it was asked for. */
  answer = null;
  asOf = null;
  #path;
  #onAnswer;
  #query = null;
  #busy = false;

  constructor(path, onAnswer) {
    this.#path = path;
    this.#onAnswer = onAnswer;
  }

  /** Null withdraws the question. */
  ask(query) {
    [this.#query, this.answer, this.asOf] = [query, null, null];
    this.repeat();
  }

  async repeat() {
    const [query, asked] = [this.#query, Date.now()];
    if (this.#busy || !query) return;
    this.#busy = true;
    const { status, answer, trouble } = await request(`${this.#path}?${new URLSearchParams(query)}`);
    this.#busy = false;
    if (query !== this.#query) return this.repeat();
    if (trouble && status !== 400) return; // The stream will say that the worker has gone.
    [this.answer, this.asOf] = [trouble ? { refusal: trouble } : answer, asked];
    this.#onAnswer();
  }
}
