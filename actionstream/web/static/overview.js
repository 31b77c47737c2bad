// Overview: the open alerts, and every zone at a glance.

import { age, alertFacts, alertTitle, alertTone, answerButtons, openAlert } from "./alerts.js";
import { change, query } from "./api.js";
import { attempt, badge, emptyState, h, notice, show, showEach, state } from "./dom.js";
import { breakable, counted } from "./format.js";
import { cameraTroubles, isFailing, isLive, link, peopleRows, zoneState } from "./health.js";

const MANY_ALERTS = 4;

export function overviewView({ signal, watchOverview }) {
  const [open, past, tiles] = [h("ul.alerts", { "aria-label": "Open alerts" }), h("ul.list"), h("div.tiles")];
  const [quiet, nothing, total, outcome] = [h("div"), h("div"), h("span.hint"), h("div", { role: "status" })];
  const earlier = h("section.card", { hidden: true }, h("h2", {}, "Earlier alerts"), past);
  const heading = h("div.heading", { hidden: true }, h("h1", {}, "Zones"), total);
  const all = h("button", { hidden: true, onclick: acknowledgeAll });
  let updateSheet, waiting = [];

  function acknowledgeAll() {
    const ids = waiting.map(({ alert_id }) => alert_id); // not those that come while the question is open
    if (confirm(`Acknowledge ${counted(ids.length, "alert")}?`)) attempt(outcome, () => change("POST", "acknowledgement", { ids }));
  }

  const playButton = (alert) => h("button", { onclick: () => (updateSheet = openAlert(alert, signal)) }, "Play back");
  const about = (alert, ...more) =>
    h("div.grow", {}, h("p.alert-title", {}, alertTitle(alert), alert.replayed && badge("replay"), more), h("p.hint", {}, alertFacts(alert)));

  watchOverview((overview) => {
    const { alerts, zones } = overview;
    const id = ({ alert_id }) => alert_id;
    showEach(open, alerts.open.map((alert) => ({ ...alert, age: age(alert) })), id, () => h("li"), (alert, item) => {
      item.dataset.tone = alertTone(alert);
      return [about(alert, h("span.hint", {}, alert.age)), h("div.row.answers", {}, playButton(alert), answerButtons(alert, outcome))];
    });
    showEach(past, alerts.past, id, () => h("li"), (alert) => [about(alert), playButton(alert)]);
    updateSheet?.([...alerts.open, ...alerts.past]);
    earlier.hidden = !alerts.past.length;
    show(quiet, [alerts.open.length, alerts.open_count, alerts.running, link.lost, zones.length > 0], showQuiet);

    waiting = alerts.open.filter((alert) => alert.state === "raised");
    [all.hidden, all.textContent] = [waiting.length < MANY_ALERTS, `Acknowledge all ${waiting.length}`];

    const alerted = new Set(waiting.map((alert) => alert.zone));
    const items = zones.map((zone) => ({ ...zone, alerted: alerted.has(zone.name) }));
    const tile = ({ name }) => h("a.card.tile", { href: `#live${query({ zone: name })}` });
    showEach(tiles, items.toSorted((a, b) => urgency(b) - urgency(a)), ({ name }) => name, tile, showTile);
    heading.hidden = !zones.length;
    total.textContent = `${zones.filter(isLive).length} of ${zones.length} live`;
    show(nothing, [zones.length > 0, overview.broker, overview.setup.site], ([any, ...why]) => !any && noZones(...why));
  });
  return h("div.page", {}, open, all, outcome, quiet, heading, tiles, nothing, earlier);
}

const onFloor = (zone) => isLive(zone) && zone.subjects.some((person) => person.on_floor);
const urgency = (zone) => (zone.alerted ? 3 : onFloor(zone) ? 2 : Number(isFailing(zone)));

function showQuiet([shown, count, running, lost, anyZone]) {
  if (count > shown) return notice("warn", `${counted(count - shown, "more alert")} will show once these are answered.`);
  if (lost || !anyZone) return null;
  if (!running) return notice("warn", "No rules are running, so nothing raises an alert and no answer takes effect. `actionstream run` and `actionstream alerts` run them.");
  return !count && h("p.all-clear", {}, state("No open alert", "good"));
}

function showTile(zone, tile) {
  const [text, tone] = zoneState(zone), count = zone.subjects.length;
  tile.dataset.tone = zone.alerted ? "bad" : tone;
  tile.toggleAttribute("data-stale", !isLive(zone));
  return [
    h("h2", {}, h("span", {}, breakable(zone.name)), zone.alerted && badge("alert", "bad"), zone.replayed && badge("replay", "idle")),
    h("p.condition", {}, state(isLive(zone) && count ? `${count} ${count === 1 ? "person" : "people"}` : text, tone)),
    h("div.people", {}, peopleRows(zone)),
    h("p.chips", {}, cameraTroubles(zone).map(({ text, tone }) => badge(text, tone))),
  ];
}

export function noZones(broker, canSetUp) {
  if (broker === "connecting") return emptyState("Connecting to the broker", "This takes a moment.");
  if (broker === "away") {
    const review = h("a.button", { href: "#review" }, "Review past events");
    return emptyState("No broker", "Zones appear here once the broker answers. The page keeps trying.", review);
  }
  if (canSetUp) {
    const add = h("a.button.primary", { href: "#camera" }, "Add a camera");
    return emptyState("No camera yet", "Add a network camera, a webcam or a video. Its room appears here.", add);
  }
  return emptyState(
    "No camera is reporting",
    "Start your cameras with `actionstream camera site.toml` and a worker with `actionstream worker`. " +
      "Their zones appear here at once. To look around without cameras, run `actionstream demo`.",
  );
}
