// The die that the person chose to look at. It is kept in the address, so it can be linked to.

import { Question } from "./connection.js";
import { byId } from "./dom.js";

export class Choice {
  /** The chosen die's name, and its charts once they have come. */
  die = null;
  charts = null;
  #question;

  constructor(onChange) {
    this.#question = new Question("api/die", (answer) => {
      if (!answer.report) return choose(null);
      this.charts = { ...answer, walks: [joined(this.charts?.walks[0], answer.walks[0])] };
      onChange();
    });
    const read = () => {
      this.die = new URLSearchParams(location.hash.slice(1)).get("die");
      this.charts = null;
      this.#question.ask(this.die === null ? null : { name: this.die });
      byId("follow").hidden = this.die === null;
      onChange();
    };
    const choose = (die) => {
      const hash = die === null ? "" : `#${new URLSearchParams({ die })}`;
      history.replaceState(null, "", hash || location.href.split("#")[0]);
      read();
    };
    addEventListener("hashchange", read);
    addEventListener("keydown", ({ key, target }) => {
      if (key === "Escape" && target !== byId("search")) choose(null);
    });
    addEventListener("click", ({ target }) => {
      if (target === byId("follow")) choose(null);
      if (target.dataset?.die === undefined) return;
      choose(target.dataset.die);
      byId("odds").closest(".card").scrollIntoView({ block: "nearest" });
    });
    read();
  }

  refresh() {
    this.#question.repeat();
  }
}

/** The worker follows only a few dice, so the page keeps the points that it has seen itself. */
function joined(before, now) {
  const isSame = before?.round === now.round && before.throws.at(-1) <= now.throws.at(-1);
  if (!isSame || before.throws.length > 1000) return now;
  const points = new Map(
    [before, now].flatMap((walk) => walk.throws.map((thrown, at) => [thrown, walk.log_odds[at]])),
  );
  const throws = [...points.keys()].sort((one, other) => one - other);
  return { ...now, throws, log_odds: throws.map((thrown) => points.get(thrown)) };
}
