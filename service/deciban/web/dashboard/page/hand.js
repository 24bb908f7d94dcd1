// Throwing by hand: a keypad, the latest throws, and where the die stands.

import { option } from "./bag.js";
import { request } from "./connection.js";
import { byId, element, fill, gauge, hash, paragraphs, pill, say, warn } from "./dom.js";
import { showEvents } from "./events.js";
import { Outbox } from "./outbox.js";
import { counted } from "./words.js";

const DOUBLE_TAP = 350;
const MOST_KEYS = 120;
const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;

export class Hand {
  #outbox = new Outbox();
  /** The die's name and kind; and then what the worker says of it. */
  #choice = null;
  #view = null;
  /** The throws that can be taken back, the newest first. */
  #latest = [];
  #lastTap = {};
  #notice = "";
  #refusals = [];
  #catchingUp = null;
  #stirred = false;

  constructor() {
    const onClick = (id, handle) => byId(id).addEventListener("click", handle);
    byId("typing").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#type(event.target.elements.faces);
    });
    onClick("keypad", (event) => this.#tap(event));
    onClick("undo", () => this.#undo());
    onClick("latest", ({ target }) => this.#takeBack(this.#latest.find((each) => idOf(each) === target.value)));
    onClick("again", () => this.#confirm("Start afresh"));
    onClick("rekind", () => this.#confirm("Change its kind"));
    onClick("remove", () => this.#confirm("Remove"));
    onClick("cancel", () => byId("confirm").close());
    onClick("confirmed", () => this.#confirmed());
    setInterval(() => this.#catchUp(), 1000);
  }

  /** Without a die's name it shows the bag. Resolves when earlier throws have been sent. */
  choose(die, kind) {
    [this.#choice, this.#view, this.#latest] = [die ? { die, kind } : null, null, []];
    say("hand-title", die || "Throw by hand");
    byId("picking").hidden = Boolean(die);
    byId("table-top").hidden = true;
    byId("hand-details").href = hash({ die });
    byId("confirm").close();
    return this.#changed();
  }

  #tap({ target: { value: face }, timeStamp }) {
    if (face === undefined) return;
    const isDouble = this.#lastTap.face === face && timeStamp - this.#lastTap.at < DOUBLE_TAP;
    this.#lastTap = { face, at: isDouble ? this.#lastTap.at : timeStamp };
    if (isDouble) this.#changed("A double tap counts once.");
    else this.#add([{ face }]);
  }

  #type(box) {
    const [text, takesNumbers] = [box.value.trim(), this.#view.takes_numbers];
    const known = new Map(Object.entries(this.#view.spellings));
    const faceOf = (word) => this.#view.faces.find((face) => [word, known.get(word.toLowerCase())].includes(face));
    const apart = takesNumbers ? /,?[\s;]+|,$/ : /[\s,;]+/;
    const words = faceOf(text) ? [text] : text.split(apart).filter(Boolean);
    const wrong = words.find((word) => !(takesNumbers ? NUMBER.test(word) : faceOf(word)));
    if (wrong) return this.#changed(`"${wrong}" is not a ${takesNumbers ? "number" : "face"}, so nothing was added.`);
    box.value = "";
    this.#add(words.map((word) => (takesNumbers ? { value: Number(word.replace(",", ".")) } : { face: faceOf(word) })));
  }

  #add(throws) {
    const [{ die }, arm] = [this.#choice, byId("arm").value || undefined];
    for (const each of throws) {
      const words = [arm, each.face ?? each.value].filter((part) => part !== undefined).join(" ");
      this.#latest.unshift({ ...this.#outbox.add({ die, arm, model: this.#view.kind, ...each }), words });
    }
    this.#refusals = [];
    this.#changed();
  }

  #undo() {
    if (this.#latest.length) this.#takeBack(this.#latest[0]);
  }

  #takeBack(thrown) {
    if (!thrown) return;
    this.#outbox.takeBack(this.#choice.die, thrown);
    [this.#latest, this.#refusals, this.#lastTap] = [this.#latest.filter((each) => each !== thrown), [], {}];
    this.#changed(`Took back ${thrown.words}.`);
  }

  #confirm(step) {
    const throws = counted(this.#view.row.throws + this.#unsent.length, "throw", "throws");
    say("confirm-title", `${step}: ${this.#choice.die}`);
    say("confirm-words", `Its ${throws} will no longer count. Past verdicts stay in the history.`);
    say("confirmed", step);
    byId("kind-choice").hidden = step !== "Change its kind";
    byId("confirm").showModal();
  }

  #confirmed() {
    const [{ die }, step] = [this.#choice, byId("confirmed").textContent];
    byId("confirm").close();
    this.#outbox.reset(die, step === "Remove");
    this.#latest = [];
    if (step === "Start afresh") this.#choice = { die, kind: this.#view.kind };
    if (step === "Change its kind") location.hash = hash({ throw: die, kind: byId("other-kinds").value });
    if (step === "Remove") location.hash = hash({ throw: "" });
    this.#changed();
  }

  get #unsent() {
    return this.#outbox.throwsOf(this.#choice?.die);
  }

  #changed(notice = "") {
    [this.#notice, this.#stirred] = [notice, true];
    this.#showLatest();
    return this.#catchUp();
  }

  /** One step at a time, so that the worker's word is never older than a tap. */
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
    if (refusals.length) this.#notice = "";
    const cause = trouble ?? (await this.#look());
    const [refusal, ...more] = this.#refusals;
    const unsent = this.#outbox.waiting.filter((each) => each.seq);
    const slips = this.#outbox.slipsOf(this.#choice?.die);
    const news = [
      refusal,
      more.length && `And ${more.length} more.`,
      cause,
      trouble && unsent.length && `${counted(unsent.length, "throw is", "throws are")} kept here until it is back.`,
      trouble && slips && `The verdict still counts ${counted(slips, "throw", "throws")} that you took back.`,
      trouble && this.#view && "You can go on.",
    ];
    warn("hand-trouble", news.filter(Boolean).join(" "));
    if (cause && !this.#view) byId("picking").hidden = false;
    byId("standing").classList.toggle("old", Boolean(cause));
    this.#showLatest();
  }

  async #look() {
    const choice = this.#choice;
    if (this.#outbox.waiting.length) this.#stirred = true;
    if (!choice || document.hidden || this.#stirred) return null;
    const query = new URLSearchParams({ die: choice.die, ...(choice.kind && { kind: choice.kind }) });
    const { status, answer, trouble } = await request(`api/hand?${query}`);
    if (choice !== this.#choice || this.#stirred) return null;
    if (!trouble) this.#show(answer);
    else if (status === 400) [this.#view, byId("table-top").hidden] = [null, true];
    return trouble;
  }

  #show(view) {
    const { kind, faces, arms, row, advice, meaning, lots } = (this.#view = view);
    this.#latest = view.latest;
    [byId("picking").hidden, byId("table-top").hidden] = [true, false];
    byId("standing").className = `banner ${row.tone}`;
    say("hand-kind", kind);
    say("hand-odds", row.odds);
    fill("hand-verdict", [pill(row)]);
    fill("hand-gauge", [gauge(row)]);
    say("advice", advice);
    fill("meaning", paragraphs(meaning));
    showEvents("lots", lots, "");
    byId("lots").hidden = !lots.length;
    fill("arm", arms.map(option));
    byId("arm-choice").hidden = !arms.length;
    byId("keypad").classList.toggle("few", faces.length <= 6);
    byId("keypad").classList.toggle("named", faces.some((face) => face.length > 4));
    fill("keypad", faces.length > MOST_KEYS ? [] : faces.map((face) => button(face, face)));
    const box = byId("typing").elements.faces;
    box.placeholder = view.takes_numbers ? "Measurements: 74.002 73.998" : "Or type: 3 6 1";
    box.ariaLabel = view.takes_numbers ? "Measurements to add" : "Faces to add";
  }

  #showLatest() {
    const waiting = this.#outbox.waiting.length;
    const saved = this.#refusals.length ? "" : "Every throw is saved.";
    const slips = this.#outbox.slipsOf(this.#choice?.die);
    const total = counted((this.#view?.row.throws ?? 0) + this.#unsent.length - slips, "throw", "throws");
    const state = waiting ? `${total}, ${this.#unsent.length + slips} not sent yet.` : saved;
    const chip = (each) => Object.assign(button(each.words, idOf(each)), { ariaLabel: `Remove ${each.words}` });
    say("held", `${this.#notice} ${state}`.trim());
    fill("latest", this.#latest.slice(0, 100).map(chip));
    byId("latest-box").hidden = !this.#latest.length;
    byId("undo").ariaDisabled = String(!this.#latest.length);
  }
}

const idOf = ({ mark, source, seq }) => String(mark ?? `${source} ${seq}`);
const button = (words, value) => Object.assign(element("button", "", words), { type: "button", value });
