// All the dice, a page at a time. The worker sorts and searches, so their number does not matter.

import { Question } from "./connection.js";
import { byId, dieButton, element, fill, say, verdictPill } from "./dom.js";
import { count, counted } from "./words.js";

export class DiceList {
  #page = 0;
  #isLast = true;
  #narrowed = null;
  #question;

  /** Calls `onChange` when there is something new for `show`. */
  constructor(onChange) {
    this.#question = new Question("api/dice", (answer) => {
      this.#narrowed = answer;
      if (this.#page && !answer.rows.length) turnTo(0);
      onChange();
    });
    const turnTo = (page) => {
      this.#page = page;
      byId("dice").closest(".scroll").scrollTop = 0;
      const [search, onlyOpen] = [byId("search").value.trim(), byId("only-open").checked];
      const isPlain = !search && !onlyOpen && !page;
      this.#question.ask(isPlain ? null : { search, page, ...(onlyOpen && { open: "" }) });
      if (isPlain) {
        this.#narrowed = null;
        onChange();
      }
    };
    byId("search").addEventListener("input", () => turnTo(0));
    byId("only-open").addEventListener("change", () => turnTo(0));
    byId("earlier").addEventListener("click", () => this.#page && turnTo(this.#page - 1));
    byId("later").addEventListener("click", () => this.#isLast || turnTo(this.#page + 1));
  }

  refresh() {
    this.#question.repeat();
  }

  show(dice, chosen) {
    const { rows, start, size, matching } = this.#narrowed ?? dice;
    const { next } = dice;
    const none = this.#narrowed ? "No die matches." : "No dice yet.";
    const range = `${count(start + 1)} to ${count(start + rows.length)}`;
    fill("next", next ? ["Throw next: ", dieButton(next.die), ` (${next.sureness})`] : []);
    fill("dice", rows.map((report) => row(report, chosen)));
    say("range", rows.length ? `${range} of ${counted(matching, "die", "dice")}` : none);
    this.#isLast = start + size >= matching;
    byId("earlier").ariaDisabled = String(!start);
    byId("later").ariaDisabled = String(this.#isLast);
  }
}

function row(report, chosen) {
  const line = element(
    "tr",
    report.decision,
    element("td", "", dieButton(report.die)),
    element("td", "", verdictPill(report)),
    element("td", "number", report.odds),
    element("td", "roomy", gauge(report.gauge)),
    element("td", "number roomy", count(report.throws)),
    element("td", "quiet roomy", report.model),
  );
  if (report.die === chosen) line.ariaCurrent = "true";
  return line;
}

function gauge(share) {
  const needle = element("i");
  needle.style.left = `${100 * share}%`;
  return element("span", "gauge", needle);
}
