// Shows the view that the address names, and repaints it at most once a frame.

import { Bag } from "./bag.js";
import { connect, Question, request } from "./connection.js";
import { DiceList } from "./dice_list.js";
import { dieQuery, showDie } from "./die.js";
import { byId, place, say } from "./dom.js";
import { showEvents } from "./events.js";
import { FacesChart } from "./faces_chart.js";
import { Hand } from "./hand.js";
import { showHealth } from "./health.js";
import { historyQuery, showHistory } from "./history.js";
import { LineChart } from "./line_chart.js";
import { showGate, showShortlist } from "./lists.js";
import { OddsChart } from "./odds_chart.js";
import { showStatus } from "./status.js";
import { showSummary } from "./summary.js";
import { followTheme } from "./theme.js";
import { nouns } from "./words.js";

const link = { lost: null, trouble: null, stalls: [], paused: false, asOf: null };
let [view, setup, overview, overviewAsOf] = ["overview", null, null, null];
let [frame, pressing] = [null, false];

followTheme(repaint);
const [oddsChart, facesChart, hand] = [new OddsChart(), new FacesChart(), new Hand()];
const [bag, lineCharts] = [new Bag(), [new LineChart("course"), new LineChart("spread")]];
const diceList = new DiceList(repaint, () => pause(false));
const questions = {
  overview: diceList.question,
  die: new Question("api/die", repaint),
  history: new Question("api/history", repaint),
  shortlist: new Question("api/shortlist", repaint),
  gate: new Question("api/gate", repaint),
  throw: bag.question,
};

const painters = {
  overview() {
    if (!overview) return;
    showSummary(overview, setup);
    showCharts(overview.charts, false);
    showHealth(overview);
    diceList.show(overview);
    for (const [id, rows] of Object.entries(overview.news)) showEvents(id, rows);
  },
  die() {
    const { answer } = questions.die;
    showDie(answer, place().get("die"), setup);
    if (answer?.charts) showCharts(answer.charts, true);
    const lines = answer?.lines ?? [];
    lineCharts.forEach((chart, at) => chart.show(lines[at]));
    byId("course").closest("section").className = lines[1] ? "card wide" : "card full";
  },
  history: () => showHistory(questions.history.answer, place()),
  shortlist: () => showShortlist(questions.shortlist.answer),
  gate: () => showGate(questions.gate.answer, place().get("revision")),
};

function showCharts(charts, isOfOneDie) {
  oddsChart.show(charts, isOfOneDie);
  facesChart.show(charts);
}

function repaint() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    // A link that is replaced between press and release would lose the click.
    if (!link.paused && !pressing) paint();
    showStatus(link);
  });
}

function paint() {
  const parts = [view, view === "die" && questions.die.answer?.charts && "report"];
  for (const each of document.querySelectorAll("[data-in]")) {
    each.hidden = !each.dataset.in.split(" ").some((part) => parts.includes(part));
  }
  painters[view]?.();
  link.asOf = ["overview", "throw"].includes(view) ? overview && overviewAsOf : questions[view].asOf;
}

function navigate() {
  const now = place();
  view = ["history", "shortlist", "gate", "throw", "die"].find((name) => now.has(name)) ?? "overview";
  questions.die.ask(null);
  questions.history.ask(view === "history" ? historyQuery(now) : null);
  questions.shortlist.ask(view === "shortlist" ? {} : null);
  questions.gate.ask(view === "gate" ? [...now].filter(([name]) => name !== "gate") : null);
  bag.question.ask(null);
  if (view === "overview") diceList.open(now);
  hand.choose(now.get("throw"), now.get("kind")).then(() => {
    if (view === "throw" && !place().get("throw")) bag.question.ask({});
    if (view === "die") questions.die.ask(dieQuery(place()));
  });
  for (const each of document.querySelectorAll("nav a")) {
    each.ariaCurrent = each.dataset.view === view ? "page" : null;
  }
  byId("pause").hidden = view === "throw";
  document.title = "deciban";
  pause(false);
  paint();
  document.querySelector("section:not([hidden]) > h2[tabindex]")?.focus();
}

function pause(paused) {
  link.paused = paused;
  repaint();
}

function onBeat({ age, trouble, stalls }) {
  Object.assign(link, { lost: null, trouble, stalls });
  overviewAsOf = Date.now() - 1000 * age;
  if (!link.paused) questions[view]?.repeat();
  repaint();
}

function onOverview(content) {
  overview = content;
  repaint();
}

async function onOpen() {
  const { answer, trouble } = await request("api/setup");
  if (trouble) return;
  bag.offer((setup = answer));
  [nouns.one, nouns.many] = setup.nouns;
  for (const each of document.querySelectorAll("[data-noun]")) {
    const words = each.dataset.noun.replace("ONE", nouns.one).replace("MANY", nouns.many);
    each.textContent = words[0].toUpperCase() + words.slice(1);
  }
  document.body.classList.toggle("by-hand", setup.writes);
  say("where", setup.where);
  byId("to-hand").hidden = !setup.writes;
  repaint();
}

function onLost(cause) {
  link.lost = cause;
  repaint();
}

byId("pause").addEventListener("click", () => pause(!link.paused));
addEventListener("pointerdown", ({ button }) => (pressing = button === 0));
for (const release of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(release, () => {
    pressing = false;
    repaint();
  });
}
addEventListener("hashchange", navigate);
navigate();
connect({ beat: onBeat, overview: onOverview }, onOpen, onLost);
