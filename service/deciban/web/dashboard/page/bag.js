// The bag: pick one of its dice, or name a new one.

import { Question, request } from "./connection.js";
import { byId, element, fill, hash, link, pill } from "./dom.js";
import { counted } from "./words.js";

export const option = (name) => new Option(name, name);

export class Bag {
  question = new Question("api/dice", () => this.#show());

  constructor() {
    byId("pick").addEventListener("submit", (event) => {
      event.preventDefault();
      const { throw: die, kind } = event.target.elements;
      this.#open(die.value.trim(), kind.value);
    });
  }

  offer({ kinds }) {
    const group = ([label, names]) => Object.assign(element("optgroup", "", ...names.map(option)), { label });
    for (const id of ["kinds", "other-kinds"]) fill(id, Object.entries(kinds).map(group));
  }

  /** A die that is there already is meant, in any letter case. */
  async #open(name, kind) {
    const { answer } = await request(`api/dice?${new URLSearchParams({ search: name })}`);
    const dice = (answer?.rows ?? []).map(({ die }) => die);
    const same = dice.includes(name) ? name : dice.find((die) => die.toLowerCase() === name.toLowerCase());
    location.hash = hash(same ? { throw: same } : { throw: name, kind });
  }

  #show() {
    const entry = (row) =>
      element(
        "li",
        "",
        link(row.die, { throw: row.die }, "die"),
        pill(row),
        element("span", "quiet", `${row.model} · ${counted(row.throws, "throw", "throws")}`),
      );
    fill("bag", (this.question.answer.rows ?? []).map(entry));
  }
}
