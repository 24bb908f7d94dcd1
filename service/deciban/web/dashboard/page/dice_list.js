// All the dice, a page at a time. The worker sorts and searches, so their number does not matter.

import { Question, request } from "./connection.js";
import { byId, dieLink, element, fill, gauge, hash, pill, say } from "./dom.js";
import { count, counted, nouns } from "./words.js";

export class DiceList {
  question;
  #page = 0;
  #isLast = true;
  #isPlain = true;

  /** `onAnswer` means that there is something new for `show`. `onAsk` comes first. */
  constructor(onAnswer, onAsk) {
    this.question = new Question("api/dice", () => {
      if (this.#page && !this.question.answer.rows?.length) turnTo(0);
      onAnswer();
    });
    const turnTo = (page) => {
      const [search, only] = [byId("search").value.trim() || null, byId("only").value || null];
      history.replaceState(null, "", hash({ search, only, page: page ? page + 1 : null }));
      this.#ask(page);
      onAsk();
    };
    byId("search").addEventListener("keydown", async ({ key, target }) => {
      if (key !== "Enter") return;
      const query = new URLSearchParams({ search: target.value.trim(), only: byId("only").value });
      const first = (await request(`api/dice?${query}`)).answer?.rows?.[0];
      if (first) location.hash = hash({ die: first.die });
    });
    byId("search").addEventListener("input", () => turnTo(0));
    byId("only").addEventListener("change", () => turnTo(0));
    byId("earlier").addEventListener("click", () => this.#page && turnTo(this.#page - 1));
    byId("later").addEventListener("click", () => this.#isLast || turnTo(this.#page + 1));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      byId("search").focus();
    });
  }

  /** From the address. */
  open(place) {
    [byId("search").value, byId("only").value] = ["search", "only"].map((each) => place.get(each) ?? "");
    this.#ask(Math.max(0, parseInt(place.get("page")) - 1 || 0));
  }

  #ask(page) {
    const [search, only] = [byId("search").value.trim(), byId("only").value];
    [this.#page, this.#isPlain] = [page, !search && !only && !page];
    byId("dice-box").scrollTop = 0;
    this.question.ask(this.#isPlain ? null : { search, only, page });
  }

  show(overview) {
    const { next } = overview;
    fill("next", next ? ["Throw next: ", dieLink(next), ` (${next.odds})`] : []);
    const listing = this.#isPlain ? overview : this.question.answer;
    if (!listing?.rows) return;
    const { rows, start, matching } = listing;
    const none = this.#isPlain ? `No ${nouns.many} yet.` : `No ${nouns.one} matches.`;
    const range = `${count(start + 1)} to ${count(start + rows.length)}`;
    fill("dice", rows.map(line));
    say("range", rows.length ? `${range} of ${counted(matching, nouns.one, nouns.many)}` : none);
    this.#isLast = start + rows.length >= matching;
    byId("earlier").ariaDisabled = String(!start);
    byId("later").ariaDisabled = String(this.#isLast);
  }
}

function line(row) {
  const round = row.round > 1 ? [" ", element("span", "quiet", `round ${count(row.round)}`)] : [];
  const notes = row.notes.map((note) => element("span", "note alert", `! ${note}`));
  return element(
    "tr",
    "",
    element("td", "", dieLink(row), ...round),
    element("td", "", pill(row), ...notes),
    element("td", "number roomy", row.odds),
    element("td", "roomy", gauge(row)),
    element("td", "number", count(row.throws)),
    element("td", "quiet roomy", row.model),
  );
}
