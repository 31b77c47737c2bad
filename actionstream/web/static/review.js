// Review: filter past events, play one back, mark it, export them.

import { address, get, query, repeat } from "./api.js";
import { tint } from "./colours.js";
import { attempt, badge, emptyState, fill, h, openSheet, shortcuts, show, showEach, table } from "./dom.js";
import { SECOND, actionChip, breakable, counted, day, duration, meter, moment, percent, timeOfDay } from "./format.js";
import { link } from "./health.js";
import { clipPlayer, markControls, verdict } from "./playback.js";
import { reviewFilters } from "./review-filters.js";

const PAGE = 50;
const MOST_AT_ONCE = 1000;
const REFRESH_MS = 10_000; // for what no new event announces: marks made elsewhere, and events that were dropped
const wide = matchMedia("(min-width: 1000px)");

export function reviewView({ values, signal, watchOverview }) {
  // The list, its count and its export all end at `lastNumber`, so that rows do not move under the pointer.
  let events = [], wanted = PAGE, lastNumber = null, chosen = null, asked = 0;
  let revision, stale = false, loadedAt = 0, modelNames = {};
  let playing = new AbortController(), updateDetail = null;
  signal.addEventListener("abort", () => playing.abort());

  const filters = reviewFilters(values, () => (choose(null), restart()));
  const [rows, count, problem, nothing] = [h("tbody"), h("span.hint", { role: "status" }), h("div"), h("div")];
  const list = table(["Action", "Zone", "Began", "Lasted", "Confidence"], rows);
  const detail = h("section.card.stack.detail", { "aria-label": "Playback" });
  const exporter = h("a.button", { download: "events.csv" }, "Export CSV");
  const newer = h("button.link.newer", { hidden: true, onclick: () => restart().then(() => focusRow(0)) });
  const more = h("button.more", { hidden: true, onclick: showOlder }, "Show older");
  const results = h("div.review", {}, h("section.card.events", {}, list, nothing, more), detail);

  const remember = () => history.replaceState(null, "", `#review${query({ ...filters.typed(), event: chosen })}`);
  const focusRow = (at) => rows.children[at]?.querySelector("button").focus();

  function restart() {
    [lastNumber, wanted] = [null, PAGE];
    remember();
    return attempt(problem, load);
  }

  async function showOlder() {
    const first = events.length;
    wanted = first + PAGE;
    await attempt(problem, load);
    if (more.hidden) focusRow(first);
  }

  /** Fetches all the rows that are shown, since any of them may have ended, been marked or been dropped. */
  async function load() {
    const turn = ++asked;
    [stale, loadedAt] = [true, Date.now()];
    const summary = await get("summary", { ...filters.selection(), last_number: events.length ? lastNumber : null });
    const selection = { ...filters.selection(), last_number: summary.last_number };
    const found = [];
    let page = { more: true };
    while (page.more && found.length < wanted && turn === asked) {
      const older = { before_us: found.at(-1)?.start_us, before_number: found.at(-1)?.number };
      page = await get("events", { ...selection, ...older, limit: Math.min(wanted - found.length, MOST_AT_ONCE) });
      found.push(...page.events);
    }
    if (turn !== asked || signal.aborted) return;
    const first = lastNumber === null || !events.length;
    [events, lastNumber, stale, more.hidden] = [found, summary.last_number, false, !page.more];
    fill(problem);
    filters.offerNames(summary);
    exporter.href = address("events.csv", selection);
    count.textContent = counted(summary.count, "event");
    newer.hidden = !summary.newer;
    newer.textContent = `Show ${summary.newer.toLocaleString()} new`;
    showRows();
    if (first && !chosen && events.length && wide.matches) choose(events[0].id);
    else updateDetail?.(events.find(({ id }) => id === chosen));
  }

  function showRows() {
    const items = events.map((event) => ({ ...event, current: event.id === chosen, under_way: event.under_way && !link.lost }));
    showEach(rows, items, ({ id }) => id, ({ id }) => h("tr", { onclick: () => choose(id, true) }), (event, row) => {
      const mark = verdict(event);
      row.ariaCurrent = event.current ? "true" : null;
      return [
        h("td", {}, h("button.plain", {}, actionChip(event.action)), mark && badge(mark, mark === "right" ? "good" : "warn")),
        h("td", {}, breakable(event.zone), event.replayed && badge("replay")),
        h("td", {}, h("span.hint", {}, day(event.start_us)), " ", h("span", {}, timeOfDay(event.start_us))),
        h("td", {}, duration(event)),
        h("td", {}, meter(event.confidence, tint(event.action)), percent(event.confidence)),
      ];
    });
    list.hidden = !events.length;
    results.classList.toggle("alone", !events.length && !chosen);
    show(nothing, [events.length > 0, Object.values(filters.typed()).some(Boolean)], ([any, filtered]) => {
      if (any) return null;
      if (filtered) return emptyState("No event matches", "Widen the filters.", h("button", { onclick: filters.clear }, "Clear filters"));
      return emptyState("No events yet", "Each action that a worker recognises is kept here, with its silhouettes.");
    });
  }

  function choose(id, focus = false) {
    if (signal.aborted) return;
    const same = id === chosen && id !== null;
    if (!same) playing.abort();
    chosen = id;
    remember();
    if (events.length) showRows();
    if (focus) focusRow(events.findIndex((event) => event.id === id));
    if (!same) showDetail();
  }

  function showDetail() {
    const id = chosen, { signal: leaving } = (playing = new AbortController());
    const showIn = (place, close) => (updateDetail = eventDetail(place, id, leaving, close, (model) => modelNames[model], () => (stale = true)));
    updateDetail = null;
    if (!id) return fill(detail, emptyState("Nothing chosen", "Choose an event to play it back."));
    if (wide.matches) return showIn(detail, null);
    const place = h("div.stack.detail");
    const closed = openSheet("Playback", leaving, (_, close) => (showIn(place, h("button.close", { onclick: close }, "Close")), place));
    closed.addEventListener("abort", () => {
      if (leaving.aborted) return;
      choose(null);
      focusRow(events.findIndex((event) => event.id === id));
    });
  }

  const move = (step) => () => {
    const next = events[events.findIndex(({ id }) => id === chosen) + step];
    if (next) choose(next.id, true);
  };
  shortcuts(signal, { arrowdown: move(1), arrowup: move(-1), escape: () => choose(null) });
  wide.addEventListener("change", () => (playing.abort(), fill(detail), showDetail()), { signal });
  watchOverview((overview) => {
    stale ||= revision !== undefined && revision !== `${overview.events_revision} ${link.lost}`;
    [revision, modelNames] = [`${overview.events_revision} ${link.lost}`, overview.model_names];
    if (events.length) showRows();
  });
  queueMicrotask(async () => {
    choose(values.event ?? null);
    await restart();
    const due = () => stale || events.some((event) => event.under_way) || Date.now() - loadedAt > REFRESH_MS;
    repeat(signal, 1000, () => due() && load());
  });
  return h("div.page", {}, h("div.heading", {}, h("h1", {}, "Events"), count, newer, exporter), filters.element, problem, results);
}

/** Fills `place`, and returns a function that is told each later state of the event, or undefined if the list lacks it. */
function eventDetail(place, id, signal, close, modelName, onMarked) {
  const [heading, clip, facts] = [h("div.now"), h("div.stack"), h("dl")];
  let latest, updateMark, playing = new AbortController();
  signal.addEventListener("abort", () => playing.abort());
  fill(place, fill(heading, close), clip, facts);

  function showEvent(event) {
    const fact = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
    latest = event;
    updateMark(event);
    show(facts, [duration(event), event.confidence, modelName(event.model)], () => [
      fact("Zone", breakable([event.zone, ...event.areas].join(", "))),
      fact("Began", moment(event.start_us)),
      fact("Lasted", duration(event)),
      fact("Confidence", percent(event.confidence)),
      fact("Announced", `${((event.detected_us - event.start_us) / SECOND).toFixed(1)} s in`),
      fact("Model", [modelName(event.model), " ", h("code", {}, event.model)]),
    ]);
  }

  async function fetchClip() {
    const { event, views } = await get("clip", { id });
    if (signal.aborted) return;
    if (!updateMark) {
      heading.prepend(h("strong.action", { style: tint(event.action) }, breakable(event.action)), event.replayed ? badge("replay") : "");
      clip.after(([, updateMark] = markControls(event, onMarked))[0]);
    }
    show(clip, event.under_way || views.map((view) => view.times_us.length), () => {
      playing.abort();
      playing = new AbortController();
      return clipPlayer(views, event, playing.signal, "event");
    });
    showEvent(event);
  }

  const start = () => fetchClip().catch((error) => signal.aborted || latest || fill(clip, emptyState("Cannot play this event", error.message)));
  start();
  return (event) => {
    const recent = latest && Date.now() * 1000 - latest.known_us < 5 * SECOND; // its last silhouettes are still to come
    if (!latest || latest.end_us === null || recent || !clip.querySelector(".wall")) start();
    else if (event) showEvent(event);
  };
}
