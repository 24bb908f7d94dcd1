// Shows the view that the address names, and repaints it at most once a frame.

import { connect, Question, request } from "./connection.js";
import { DiceList } from "./dice_list.js";
import { dieQuery, showDie } from "./die.js";
import { byId, place, say } from "./dom.js";
import { showEvents } from "./events.js";
import { FacesChart } from "./faces_chart.js";
import { Hand } from "./hand.js";
import { showHealth } from "./health.js";
import { historyQuery, showHistory } from "./history.js";
import { OddsChart } from "./odds_chart.js";
import { showStatus } from "./status.js";
import { showSummary } from "./summary.js";
import { followTheme } from "./theme.js";

const link = { lost: null, trouble: null, stalls: [], paused: false, asOf: null };
let [view, setup, overview, overviewAsOf] = ["overview", null, null, null];
let [frame, pressing] = [null, false];

followTheme(repaint);
const [oddsChart, facesChart, hand] = [new OddsChart(), new FacesChart(), new Hand()];
const diceList = new DiceList(repaint, () => pause(false));
const questions = {
  overview: diceList.question,
  die: new Question("api/die", repaint),
  history: new Question("api/history", repaint),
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
  },
  history: () => showHistory(questions.history.answer, place()),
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
  link.asOf = { die: questions.die.asOf, history: questions.history.asOf }[view];
  if (link.asOf === undefined) link.asOf = overview && overviewAsOf;
}

function navigate() {
  const now = place();
  view = ["history", "throw", "die"].find((name) => now.has(name)) ?? "overview";
  questions.die.ask(null);
  questions.history.ask(view === "history" ? historyQuery(now) : null);
  hand.choose(now.get("throw"), now.get("kind")).then(() => {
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
  hand.offer((setup = answer));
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
