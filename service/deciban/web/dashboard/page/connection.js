// The link to the worker. It reconnects for ever, and knows when what it last heard is stale.

const SECTIONS = ["health", "trace", "dice", "news", "beat"];
const STALE_AFTER = 6000;
const RETRY_AFTER = 1000;

/** Without any login in the page's own address, which `fetch` would refuse. */
const address = (path) => new URL(path, location.origin + location.pathname);

export function connect(onSection, onStale) {
  let source, heard, silence;

  function open() {
    source?.close();
    clearTimeout(silence);
    // A hidden tab would use up one of the six connections that a browser allows.
    if (document.hidden) return;
    source = new EventSource(address("api/events"));
    for (const section of SECTIONS) {
      source.addEventListener(section, ({ data }) => {
        heard = new Date();
        giveUpAfter(STALE_AFTER);
        if (section !== "beat") onSection(section, JSON.parse(data));
      });
    }
    source.onerror = () => {
      source.close();
      onStale(heard);
      giveUpAfter(RETRY_AFTER);
    };
    giveUpAfter(STALE_AFTER);
  }

  function giveUpAfter(delay) {
    clearTimeout(silence);
    silence = setTimeout(() => {
      onStale(heard);
      open();
    }, delay);
  }

  document.addEventListener("visibilitychange", open);
  open();
}

/** A question of this page's own. Only one is under way at a time, and only the latest counts. */
export class Question {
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
    this.#query = query;
    this.repeat();
  }

  async repeat() {
    const query = this.#query;
    if (this.#busy || !query) return;
    this.#busy = true;
    const answer = await fetch(address(`${this.#path}?${new URLSearchParams(query)}`))
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null); // The stream will say that the worker has gone.
    this.#busy = false;
    if (query !== this.#query) this.repeat();
    else if (answer) this.#onAnswer(answer);
  }
}
