// Keeps the latest of each section, and paints those that changed, at most once a frame.

import { Choice } from "./choice.js";
import { connect } from "./connection.js";
import { DiceList } from "./dice_list.js";
import { byId, say } from "./dom.js";
import { FacesChart } from "./faces_chart.js";
import { showHealth, showLink, showStale } from "./health.js";
import { showNews } from "./news.js";
import { OddsChart } from "./odds_chart.js";
import { showSummary } from "./summary.js";
import { followTheme } from "./theme.js";

const shown = {};
const received = {};
const changed = new Set();
let [paused, pressing] = [false, false];

followTheme(() => repaint("trace"));
const [oddsChart, facesChart] = [new OddsChart(), new FacesChart()];
const diceList = new DiceList(() => repaint("dice"));
const choice = new Choice(() => repaint("trace", "dice"));

const painters = {
  health: showHealth,
  news: showNews,
  trace(trace) {
    oddsChart.show(choice.charts ?? trace, Boolean(choice.charts));
    facesChart.show(choice.charts ?? trace);
  },
  dice(dice) {
    showSummary(dice, shown.health?.prefix ?? "deciban");
    diceList.show(dice, choice.die);
  },
};

function repaint(...sections) {
  for (const section of sections) changed.add(section);
  requestAnimationFrame(() => {
    // A button that is replaced between press and release would lose the click.
    if (pressing) return;
    for (const section of changed) if (shown[section]) painters[section](shown[section]);
    changed.clear();
  });
}

function take(section, content) {
  received[section] = content;
  if (section === "health") showLink(content, paused);
  if (paused) return;
  shown[section] = content;
  repaint(section);
  if (section === "health") {
    choice.refresh();
    diceList.refresh();
  }
}

byId("pause").addEventListener("click", () => {
  paused = !paused;
  say("pause", paused ? "Resume" : "Pause");
  if (document.body.classList.contains("stale")) return;
  for (const [section, content] of Object.entries(received)) take(section, content);
});
addEventListener("pointerdown", ({ button }) => (pressing = button === 0));
for (const release of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(release, () => {
    pressing = false;
    repaint();
  });
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
connect(take, showStale);
