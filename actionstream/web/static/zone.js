// One zone, live: its cameras, the rig, the scores, the current action and the latest events.

import { get, query } from "./api.js";
import { tint } from "./colours.js";
import { badge, card, h, notice, show, showEach, table } from "./dom.js";
import { SECOND, actionChip, breakable, counted, day, duration, meter, percent, timeOfDay } from "./format.js";
import { cameraTroubles, isFailing, isLive, peopleRows, zoneState } from "./health.js";
import { liveWall } from "./live-wall.js";
import { Rig } from "./rig.js";

const ADVICE = {
  behind: "What is shown here is not the present: the worker or the cameras are catching up, or this server's clock is fast.",
  blind: "No camera of this zone has a picture that can be trusted, so nothing is known of who is there now.",
  no_worker: "Cameras are reporting, but no worker is scoring them, so no action or fall is noticed. `actionstream worker` starts one.",
  offline: "No camera of this zone is reporting. `actionstream check site.toml` tries each of them.",
};
const TIMELINE = 60 * SECOND;
const ROW_PX = 32; // of the timeline, for each subject
const MOST_SCORES = 8;

const reviewLink = (event) => `#review${query({ zone: event.zone, event: event.id })}`;

/** `modelName` gives the name that a model's id has been given, if any. */
export function zonePanel(name, signal, modelName) {
  const rig = new Rig();
  const [facts, advice, now] = [h("div.facts"), h("div.stack"), h("div.now", { role: "status" })];
  const [scores, noScores] = [h("div.scores"), h("p.hint", {}, "Scores appear while somebody is in view.")];
  const [strip, recent, people] = [h("div.strip"), h("tbody"), h("div.people")];
  const unknown = h("div.not-known", { hidden: true }, h("span", {}, "not known"));
  const list = table(["Action", "Began", "Lasted", "Confidence"], recent);
  const noEvents = h("p.hint.centred", { hidden: true }, "No action has been seen here yet.");
  let fetched, fetching = false, events = null;

  async function fetchEvents(zone) {
    // An event that is no longer under way has an end, or has been stored with the time at which it was last seen.
    const wanted = JSON.stringify([zone.events_revision, zone.open_events, zone.state === "unknown"]);
    if (fetching || wanted === fetched) return;
    fetching = true;
    await get("events", { zone: name }).then((answer) => ([events, fetched] = [answer.events, wanted]), () => {});
    fetching = false;
  }

  const wall = liveWall(name, signal, (zone) => {
    rig.update(zone.cameras, zone.state, zone.facing_deg);
    show(facts, [zone.replayed, zone.crowded, zone.model, modelName(zone.model), zone.cameras.length], showFacts);
    const causes = cameraTroubles(zone).filter(({ cause }) => cause).map(({ text, cause }) => `Camera ${text}: ${cause}`);
    show(advice, [ADVICE[zone.state], ...causes].filter(Boolean), (texts) => texts.map((text) => notice("bad", text)));
    show(now, [zone.action, zone.state, zoneState(zone)[0], isFailing(zone)], showNow);
    show(people, { state: zone.state, subjects: zone.subjects }, showPeople);
    people.toggleAttribute("data-stale", !isLive(zone));
    showScores(scores, isLive(zone) ? zone.scores : {});
    noScores.hidden = scores.children.length > 0;
    fetchEvents(zone);
    if (!events) return;
    const current = events.map((event) => withProgress(event, zone));
    showEach(recent, current.slice(0, 5).map(recentCells), ({ id }) => id, () => h("tr"), showRecent);
    [list.hidden, noEvents.hidden] = [!events.length, events.length > 0];
    showTimeline(strip, current, zone.time_us);
    unknown.hidden = !isFailing(zone) || zone.state === "blind";
    unknown.style.width = `${Math.min((zone.time_us - (zone.known_us ?? 0)) / TIMELINE, 1) * 100}%`;
  }).element;

  const ticks = h("div.ticks", {}, ["60 s ago", "45", "30", "15", "now"].map((text) => h("span", {}, text)));
  const all = h("a", { href: `#review${query({ zone: name })}` }, "Review all");
  return [
    h("div.heading", {}, h("h1", {}, breakable(name)), facts),
    advice,
    h(
      "div.columns",
      {},
      h(
        "div.stack",
        {},
        h("section.card.stack", {}, now, wall),
        card(["Timeline", all], h("div.timeline", {}, unknown, strip), ticks, list, noEvents),
      ),
      h("div.stack", {}, card("People", people), card("From above", rig.element), card("Scores", scores, noScores)),
    ),
  ];
}

const began = ({ start_us }) => (day(start_us) === day(Date.now() * 1000) ? timeOfDay(start_us) : day(start_us));

const showFacts = ([replayed, crowded, model, modelName, cameras]) => [
  replayed && badge("replay"),
  crowded && badge("crowded", "warn"),
  h("span", {}, counted(cameras, "camera")),
  model && h("span", { title: model }, modelName ?? ["model ", h("code", {}, model)]),
];

function showPeople(zone) {
  return zone.subjects.length ? peopleRows(zone) : h("p.hint", {}, zone.state === "empty" ? "Nobody is here." : "Not known.");
}

function showNow([action, state, text, failing]) {
  if (failing) return h("strong.failing", { "data-tone": state === "starting" ? "warn" : "bad" }, `Not live: ${text.toLowerCase()}`);
  if (action) return [h("span.hint", {}, "Now"), h("strong.action", { style: tint(action) }, breakable(action))];
  return [h("span.hint", {}, "Now"), h("strong.quiet", {}, state === "present" ? "No action" : text)];
}

/** An event with no end reaches only as far as the worker has reported it. */
function withProgress(event, zone) {
  if (event.end_us !== null) return event;
  if (zone.open_events.includes(event.id)) event.known_us = Math.max(event.known_us, zone.known_us);
  const justBegun = event.under_way && isLive(zone) && zone.known_us - event.known_us < SECOND; // or its end is on the way
  return { ...event, under_way: zone.open_events.includes(event.id) || justBegun };
}

/** The highest, in the order of their names: bars that keep their places are easier to follow. */
function showScores(place, scores) {
  const highest = Object.entries(scores).sort((a, b) => b[1] - a[1]).slice(0, MOST_SCORES);
  const kept = [...place.children].map((row) => row.dataset.key).filter((action) => Object.hasOwn(scores, action));
  const steady = kept.length === highest.length && highest.every(([action, score]) => score < 0.05 || kept.includes(action));
  const actions = steady ? kept : highest.map(([action]) => action).sort();
  showEach(place, actions, String, (action) => h("div", { style: tint(action) }), (action) => [
    h("span", { title: action }, action),
    meter(0),
    h("span.number"),
  ]);
  for (const row of place.children) {
    row.children[1].style.setProperty("--share", scores[row.dataset.key]);
    row.children[2].textContent = percent(scores[row.dataset.key]);
  }
}

function showTimeline(strip, events, time) {
  const visible = events.filter((event) => event.known_us > time - TIMELINE && event.start_us <= time);
  const subjects = [...new Set(visible.map(({ subject }) => subject))].sort((a, b) => a - b);
  const caption = ({ action, who }) => h("span", {}, who ? `${who} ${action}` : action);
  const block = (event) => h("a.block", { href: reviewLink(event), style: tint(event.action), title: event.action, tabindex: -1 });
  showEach(strip, visible.map(({ id, zone, action, subject }) => ({ id, zone, action, who: subjects.length > 1 && subject })), ({ id }) => id, block, caption);
  strip.parentElement.style.height = `${4 + Math.max(subjects.length, 1) * ROW_PX}px`;
  visible.forEach((event, at) => {
    const from = Math.max(event.start_us, time - TIMELINE);
    strip.children[at].classList.toggle("unended", event.end_us === null && !event.under_way);
    Object.assign(strip.children[at].style, {
      left: `${100 - ((time - from) / TIMELINE) * 100}%`,
      top: `${4 + subjects.indexOf(event.subject) * ROW_PX}px`,
      height: `${ROW_PX - 4}px`,
      width: `${((Math.min(event.known_us, time) - from) / TIMELINE) * 100}%`,
    });
  });
}

const recentCells = (event) => ({ ...event, known_us: null, cells: [began(event), duration(event), percent(event.confidence)] });

function showRecent(event) {
  const action = h("a.cover", { href: reviewLink(event), title: event.subject ? `Subject ${event.subject}` : null }, actionChip(event.action));
  return [[action, event.replayed && badge("replay")], ...event.cells].map((cell) => h("td", {}, cell));
}
