// Throwing by hand: a keypad, and where the die stands with every tap so far.

import { request } from "./connection.js";
import { byId, element, fill, gauge, hash, paragraphs, pill, say, warn } from "./dom.js";
import { showEvents } from "./events.js";
import { Outbox } from "./outbox.js";
import { counted } from "./words.js";

const DOUBLE_TAP = 350;
const MOST_KEYS = 120;

export class Hand {
  #outbox = new Outbox();
  /** The die's name and kind, and then its faces and arms. */
  #choice = null;
  #view = null;
  #lastTap = {};
  #notice = "";
  #refusals = [];
  #catchingUp = null;
  #stirred = false;

  constructor() {
    const onSubmit = (id, handle) =>
      byId(id).addEventListener("submit", (event) => {
        event.preventDefault();
        handle(event.target.elements);
      });
    onSubmit("pick", ({ throw: die, kind }) => {
      location.hash = hash({ throw: die.value.trim(), kind: kind.value });
    });
    onSubmit("typing", ({ faces }) => this.#type(faces));
    byId("keypad").addEventListener("click", (event) => this.#tap(event));
    byId("undo").addEventListener("click", () => {
      const thrown = this.#outbox.takeBack();
      this.#changed(thrown ? `Took back ${thrown.face}.` : "It is too late to take that back.");
    });
    byId("again").addEventListener("click", () => {
      this.#outbox.reset(this.#choice.die);
      byId("again").hidden = true;
      this.#changed();
    });
    setInterval(() => this.#catchUp(), 1000);
  }

  offer({ kinds }) {
    const group = ([label, names]) =>
      Object.assign(element("optgroup", "", ...names.map(option)), { label });
    fill("kinds", Object.entries(kinds).map(group));
  }

  /** Without a die's name it asks for one. Resolves when earlier throws have been sent. */
  choose(die, kind) {
    this.#outbox.release();
    [this.#choice, this.#view] = [die ? { die, kind } : null, null];
    say("hand-title", die || "Throw by hand");
    byId("pick").hidden = Boolean(die);
    byId("table-top").hidden = true;
    byId("hand-details").href = hash({ die });
    return this.#changed();
  }

  #tap({ target: { value: face }, timeStamp }) {
    if (face === undefined) return;
    const isDouble = this.#lastTap.face === face && timeStamp - this.#lastTap.at < DOUBLE_TAP;
    this.#lastTap = { face, at: isDouble ? this.#lastTap.at : timeStamp };
    if (isDouble) this.#changed("A double tap counts once.");
    else this.#add([face]);
  }

  #type(box) {
    const { faces, spellings } = this.#view;
    const known = new Map(Object.entries(spellings));
    const faceOf = (word) => faces.find((face) => face === word) ?? known.get(word.toLowerCase());
    const text = box.value.trim();
    const words = faceOf(text) ? [text] : text.split(/[\s,;]+/).filter(Boolean);
    const wrong = words.find((word) => !faces.includes(faceOf(word)));
    if (wrong) return this.#changed(`"${wrong}" is not a face of this die, so nothing was added.`);
    box.value = "";
    this.#add(words.map(faceOf));
  }

  #add(faces) {
    const { die, kind } = this.#choice;
    const arm = byId("arm").value || undefined;
    for (const face of faces) this.#outbox.add({ die, face, arm, model: kind ?? undefined });
    this.#refusals = [];
    this.#changed();
  }

  #changed(notice = "") {
    [this.#notice, this.#stirred] = [notice, true];
    this.#showHeld();
    return this.#catchUp();
  }

  /** One step at a time, so that no throw is both counted by the worker and still in `held`. */
  #catchUp() {
    this.#catchingUp ??= (async () => {
      do await this.#step();
      while (this.#stirred);
      this.#catchingUp = null;
    })();
    return this.#catchingUp;
  }

  async #step() {
    this.#stirred = false;
    const { trouble, refusals } = await this.#outbox.send();
    this.#refusals.push(...refusals);
    const cause = trouble ?? (await this.#look());
    const [unsent, lost] = [this.#outbox.due.filter((each) => !each.isReset), this.#refusals];
    const news = [
      lost.length && `${counted(lost.length, "throw was", "throws were")} not counted: ${lost[0]}`,
      !lost[0]?.endsWith(cause) && cause,
      trouble && `${counted(unsent.length, "throw is", "throws are")} kept here until it is back.`,
      trouble && this.#view && "You can go on.",
    ];
    warn("hand-trouble", news.filter(Boolean).join(" "));
    if (cause && !this.#view) byId("pick").hidden = false;
    byId("standing").classList.toggle("old", Boolean(cause));
    this.#showHeld();
  }

  async #look() {
    const choice = this.#choice;
    if (this.#outbox.due.length) this.#stirred = true;
    if (!choice || document.hidden || this.#stirred) return null;
    const held = JSON.stringify(this.#outbox.held.map(({ face, arm }) => ({ face, arm })));
    const query = new URLSearchParams({ die: choice.die, held });
    if (choice.kind) query.set("kind", choice.kind);
    const { status, answer, trouble } = await request(`api/hand?${query}`);
    if (choice !== this.#choice) return null;
    if (!trouble) this.#show(answer);
    else if (status === 400) [this.#view, byId("table-top").hidden] = [null, true];
    return trouble;
  }

  #show(view) {
    const { faces, arms, row, advice, meaning, lots, is_over: isOver } = (this.#view = view);
    [byId("pick").hidden, byId("table-top").hidden] = [true, false];
    byId("standing").className = `banner ${row.tone}`;
    say("hand-odds", row.odds);
    fill("hand-verdict", [pill(row)]);
    fill("hand-gauge", [gauge(row)]);
    say("advice", advice);
    fill("meaning", paragraphs(meaning));
    showEvents("lots", lots, "");
    byId("lots").hidden = !lots.length;
    fill("arm", arms.map(option));
    byId("arm-choice").hidden = !arms.length;
    byId("again").hidden = !isOver;
    byId("keypad").classList.toggle("few", faces.length <= 6);
    byId("keypad").classList.toggle("named", faces.some((face) => face.length > 4));
    fill("keypad", faces.length > MOST_KEYS ? [] : faces.map(key));
  }

  #showHeld() {
    const held = this.#outbox.held.map(({ face }) => face);
    const latest = held.length ? `Latest: ${held.slice(-8).join(" ")}` : "";
    const saved = this.#refusals.length ? "" : "Every throw is saved.";
    const state = latest || (this.#outbox.due.length ? "Sending…" : saved);
    say("held", `${this.#notice} ${state}`.trim());
    byId("undo").ariaDisabled = String(!held.length);
  }
}

const option = (name) => new Option(name, name);
const key = (face) => Object.assign(element("button", "", face), { type: "button", value: face });
