// Throwing by hand: a keypad, and where the die stands with every tap so far.

import { request } from "./connection.js";
import { byId, element, fill, gauge, hash, paragraphs, pill, say, warn } from "./dom.js";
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
  #refusal = "";
  #reset = null;
  #busy = false;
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
      this.#outbox.release();
      this.#reset ??= { die: this.#choice.die, transaction: `page-${Math.random()}` };
      this.#changed();
    });
    setInterval(() => this.#catchUp(), 1000);
  }

  offer({ kinds }) {
    const group = ([label, names]) =>
      Object.assign(element("optgroup", "", ...names.map(option)), { label });
    fill("kinds", Object.entries(kinds).map(group));
  }

  /** Without a die's name it asks for one. */
  choose(die, kind) {
    this.#outbox.release();
    [this.#choice, this.#view, this.#refusal] = [die ? { die, kind } : null, null, ""];
    say("hand-title", die || "Throw by hand");
    byId("pick").hidden = Boolean(die);
    byId("table-top").hidden = true;
    byId("hand-details").href = hash({ die });
    this.#changed();
  }

  #tap({ target: { value: face }, timeStamp }) {
    if (face === undefined) return;
    const isDouble = this.#lastTap.face === face && timeStamp - this.#lastTap.at < DOUBLE_TAP;
    this.#lastTap = { face, at: isDouble ? this.#lastTap.at : timeStamp };
    if (isDouble) this.#changed("A double tap counts once.");
    else this.#add([face]);
  }

  #type(box) {
    const { faces } = this.#view;
    const faceOf = (word) =>
      faces.find((face) => face === word) ??
      faces.find((face) => face.toLowerCase() === word.toLowerCase());
    const text = box.value.trim();
    const words = faceOf(text) ? [text] : text.split(/[\s,;]+/).filter(Boolean);
    const wrong = words.find((word) => !faceOf(word));
    if (wrong) return this.#changed(`"${wrong}" is not a face of this die, so nothing was added.`);
    box.value = "";
    this.#add(words.map(faceOf));
  }

  #add(faces) {
    if (this.#reset) return this.#changed("Not counted: the new round has not begun yet.");
    const { die, kind } = this.#choice;
    const arm = byId("arm").value || undefined;
    for (const face of faces) this.#outbox.add({ die, face, arm, model: kind ?? undefined });
    this.#refusal = "";
    this.#changed();
  }

  #changed(notice = "") {
    [this.#notice, this.#stirred] = [notice, true];
    this.#showHeld();
    this.#catchUp();
  }

  /** One step at a time, so that no throw is both counted by the worker and still in `held`. */
  async #catchUp() {
    if (this.#busy) return;
    [this.#busy, this.#stirred] = [true, false];
    const { trouble, refusals } = await this.#outbox.send();
    if (refusals.length) this.#refusal = `Not counted: ${refusals[0]}`;
    const cause = trouble ?? (await this.#startAfresh()) ?? (await this.#look());
    const unsent = trouble && counted(this.#outbox.due.length, "throw is", "throws are");
    const kept = unsent ? ` ${unsent} kept here, to be sent when it can. You can go on.` : "";
    warn("hand-trouble", cause ? cause + kept : this.#refusal);
    byId("standing").classList.toggle("old", Boolean(cause));
    this.#showHeld();
    this.#busy = false;
    if (this.#stirred) this.#catchUp();
  }

  async #startAfresh() {
    if (!this.#reset) return null;
    const { die, transaction } = this.#reset;
    const path = `v1/dice/${encodeURIComponent(die)}/reset`;
    const { status, trouble } = await request(path, { transaction });
    if (status < 500) this.#reset = null;
    return trouble;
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
    else if (status === 400 && !this.#view) byId("pick").hidden = false;
    return trouble;
  }

  #show(view) {
    const { faces, arms, row, advice, meaning, is_over: isOver } = (this.#view = view);
    [byId("pick").hidden, byId("table-top").hidden] = [true, false];
    byId("standing").className = `banner ${row.tone}`;
    say("hand-odds", row.odds);
    fill("hand-verdict", [pill(row)]);
    fill("hand-gauge", [gauge(row)]);
    say("advice", advice);
    fill("meaning", paragraphs(meaning));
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
    const state = latest || (this.#outbox.due.length ? "Sending…" : "Every throw is saved.");
    say("held", `${this.#notice} ${state}`.trim());
    byId("undo").ariaDisabled = String(!held.length);
  }
}

const option = (name) => new Option(name, name);
const key = (face) => Object.assign(element("button", "", face), { type: "button", value: face });
