// Day: one zone's day as a timeline, with the week beside it.

import { get, query, repeat } from "./api.js";
import { attempt, card, emptyState, field, fill, h, named, offer, show, svg, table } from "./dom.js";
import { SECOND, breakable, hoursAndMinutes, isoDay, minuteOfDay, timeOfDay } from "./format.js";

const STATES = {
  walking: "Walking",
  standing: "Standing",
  sitting: "Sitting",
  lying: "Lying",
  on_floor: "On the floor",
  present: "Present",
  empty: "Empty",
  blind: "Cannot see",
  unknown: "Not known",
};
const MOMENTS = { fall: "Fall", up_at_night: "Up at night" };
const REFRESH_MS = 30_000;
const MOST_AREAS = 6;
const weekday = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short" });
const fullDate = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });

const noon = (day) => new Date(`${day}T12:00`);
const shifted = (day, days) => isoDay(new Date(noon(day).getTime() + days * 86_400_000));

export function dayView({ values, signal, watchOverview }) {
  const today = () => isoDay(new Date());
  const zone = h("select", { onchange: change });
  const date = h("input", { type: "date", min: "1971-01-01", required: true, onchange: () => date.checkValidity() && choose(date.value) });
  const step = (days, label, sign) => h("button", { "aria-label": label, onclick: () => choose(shifted(chosen, days)) }, sign);
  const [problem, main, week, nothing] = [h("div"), h("div.stack"), h("div.week"), h("div")];
  const picker = h("div.row.day-picker", {}, field("Zone", zone), field("Day", date), step(-1, "Day before", "‹"), step(1, "Day after", "›"));
  const layout = h("div.page", { hidden: true }, picker, problem, h("div.columns.day", {}, main, card("The week", week)));
  let chosen, last, days = [], asked = 0, live = [], stored = null;

  function choose(day) {
    chosen = day > today() ? today() : day;
    if (!last || chosen > last || chosen < shifted(last, -6)) last = [shifted(chosen, 3), today()].sort()[0];
    if (date.value !== chosen) date.value = chosen;
    if (zone.value) change();
  }

  function change() {
    history.replaceState(null, "", `#day${query({ zone: zone.value, day: chosen === today() ? null : chosen })}`);
    attempt(problem, load);
  }

  async function load() {
    const turn = ++asked, timezone = fullDate.resolvedOptions().timeZone;
    const answer = await get("week", { zone: zone.value || values.zone, day: last, timezone }).finally(() => (stored ??= []));
    if (turn !== asked) return;
    [days, stored] = [answer.days, answer.zones];
    offerZones(answer.zone);
    if (!answer.zone) return;
    const day = days.find((each) => each.day === chosen);
    show(main, day, () => dayReport(day));
    show(week, [days, chosen], () => days.map((each) => weekRow(each, each.day === chosen, () => choose(each.day))));
  }

  /** `loaded` is the zone whose week has just come. Without one in the address, the server chooses it. */
  function offerZones(loaded) {
    const [names, before] = [[...new Set([...live, ...stored])], zone.value || loaded];
    offer(zone, named(names), before || values.zone);
    layout.hidden = !zone.value;
    fill(nothing, !zone.value && emptyState("No day to show yet", "Each zone's day appears here once its cameras and a worker run."));
    if (zone.value && zone.value !== before) change();
  }

  choose(/^\d{4}-\d\d-\d\d$/.test(values.day) && !Number.isNaN(+noon(values.day)) ? values.day : today());
  repeat(signal, REFRESH_MS, load);
  watchOverview(({ zones }) => {
    const names = zones.filter((each) => !each.replayed).map((each) => each.name);
    if (names.join() === live.join() && zone.value) return;
    live = names;
    if (stored) offerZones(); // not before the first answer, or the same week would be asked for twice
  });
  return [nothing, layout];
}

const share = (day, time) => (time - day.start_us) / (day.end_us - day.start_us);

/** The spans so far. The rest of today is neither known nor unknown. */
function pastSpans(day) {
  const now = Date.now() * 1000;
  const spanOf = ([start_us, end_us, state, people, areas]) => ({ start_us, end_us: Math.min(end_us, now), state, people, areas });
  return day.timeline.map(spanOf).filter((span) => span.start_us < now);
}

/** One shape for each state, however many spans there are. Outlines keep the shortest visible. */
function band(day, spans, stateOf = (span) => span.state) {
  const paths = Object.fromEntries(Object.keys(STATES).reverse().map((state) => [state, ""]));
  const across = (time) => Math.round(share(day, time) * 1e5) / 100;
  for (const span of spans) paths[stateOf(span)] += `M${across(span.start_us)} 0H${across(span.end_us)}v1H${across(span.start_us)}z`;
  const { on_floor, ...rest } = paths;
  const shapes = Object.entries({ ...rest, on_floor }).map(([state, d]) => d && svg("path", { d, "data-state": state }));
  return svg("svg", { class: "band", viewBox: "0 0 1000 1", preserveAspectRatio: "none", "aria-hidden": "true" }, shapes);
}

const momentLink = (day, moment) => (moment.event ? `#review${query({ zone: day.zone, event: moment.event })}` : null);

function markers(day) {
  const marker = (moment) => h("i", { "data-kind": moment.kind, title: `${MOMENTS[moment.kind]}, ${timeOfDay(moment.time_us)}`, style: { left: `${share(day, moment.time_us) * 100}%` } });
  return h("div.markers", {}, day.moments.map(marker));
}

const knownAtAll = (day) => day.timeline.some(([, , state]) => state !== "unknown");
const secondsOf = (spans, state) => spans.reduce((sum, span) => sum + (span.state === state) * (span.end_us - span.start_us), 0) / SECOND;

function dayReport(day) {
  const spans = pastSpans(day), title = fullDate.format(noon(day.day));
  if (!knownAtAll(day)) return card(title, emptyState("Nothing is known of this day", "No camera and worker of this zone were running, or the day is no longer stored."));
  const figure = (name, value, tone) => h("div", { "data-tone": tone || null }, h("dt", {}, name), h("dd", {}, value));
  const time = (name, seconds, tone) => figure(name, hoursAndMinutes(seconds), seconds > 0 && tone);
  const figures = h(
    "dl.figures",
    {},
    time("Present", day.present_s),
    time("Walking", day.walking_s),
    time("Sitting", day.sitting_s),
    time("Lying", day.lying_s),
    time("On the floor", day.on_floor_s, "bad"),
    figure("Falls", day.falls, day.falls > 0 && "bad"),
    figure("Up at night", day.up_at_night),
    figure("Most people", day.most_people),
    time("Could not see", day.blind_s, "warn"),
    time("Not known", secondsOf(spans, "unknown"), "warn"),
  );
  const row = (moment) => h("tr", {}, h("td", {}, timeOfDay(moment.time_us)), h("td", {}, MOMENTS[moment.kind]), h("td", {}, moment.event && h("a", { href: momentLink(day, moment) }, "Play back")));
  return [
    card(title, timeline(day, spans)),
    h("section.card", {}, figures),
    day.moments.length > 0 && card("Falls, and times up at night", table(["Time", "What", ""], h("tbody", {}, day.moments.map(row)))),
  ];
}

function timeline(day, spans) {
  const reading = h("p.hint.reading", { role: "status" }, "Point at a time, or use the arrow keys, to see what it was.");
  const cursor = h("div.playhead", { hidden: true });
  let at = -1;
  const point = (index) => {
    const span = spans[(at = Math.min(Math.max(index, 0), spans.length - 1))];
    const what = [STATES[span.state], span.people > 1 && `${span.people} people`, ...span.areas.map((area) => `in ${area}`)];
    reading.textContent = `${timeOfDay(span.start_us)} to ${timeOfDay(span.end_us)}: ${what.filter(Boolean).join(", ")}`;
    cursor.style.left = `${share(day, (span.start_us + span.end_us) / 2) * 100}%`;
    cursor.hidden = false;
  };
  const onpointer = ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    point(spans.findLastIndex((span) => share(day, span.start_us) <= (clientX - left) / width));
  };
  const onkeydown = (event) => event.key.match(/^Arrow(Left|Right)$/) && point(at + (event.key === "ArrowLeft" ? -1 : 1));
  const chart = h("div.chart", { tabindex: 0, "aria-label": "The day's timeline", onpointermove: onpointer, onpointerdown: onpointer, onkeydown }, markers(day), band(day, spans), cursor);
  const hour = (number) => {
    const time = new Date(`${day.day}T${String(number).padStart(2, "0")}:00`).getTime() * 1000;
    return h("span", { style: { left: `${share(day, time) * 100}%` } }, minuteOfDay(time));
  };
  const area = ([name, seconds]) =>
    h("div.area", {}, h("p.row.apart", {}, h("span", {}, "In ", breakable(name)), h("span.hint", {}, hoursAndMinutes(seconds))), band(day, spans.filter((span) => span.areas.includes(name)), () => "present"));
  const shown = new Set(spans.map((span) => span.state));
  const keys = Object.entries(STATES).filter(([state]) => shown.has(state)).map(([state, text]) => h("li", { "data-state": state }, text));
  const kinds = Object.entries(MOMENTS).filter(([kind]) => day.moments.some((moment) => moment.kind === kind));
  return h(
    "div.stack",
    {},
    h("div", {}, chart, h("div.hours", {}, [0, 3, 6, 9, 12, 15, 18, 21].map(hour))),
    h("ul.legend", {}, keys, kinds.map(([kind, text]) => h("li", { "data-kind": kind }, text))),
    reading,
    Object.entries(day.areas_s).sort((a, b) => b[1] - a[1]).slice(0, MOST_AREAS).map(area),
  );
}

function weekRow(day, current, onclick) {
  const facts = [`present ${hoursAndMinutes(day.present_s)}`, day.up_at_night > 0 && `up ${day.up_at_night}×`];
  const falls = day.falls > 0 && h("b", { "data-tone": "bad" }, day.falls === 1 ? "1 fall" : `${day.falls} falls`);
  return h(
    "button",
    { onclick, "aria-pressed": `${current}` },
    h("span.row", {}, h("b", {}, weekday.format(noon(day.day))), h("span.hint.grow", {}, knownAtAll(day) ? facts.filter(Boolean).join(" · ") : "not known"), falls),
    band(day, pastSpans(day)),
  );
}
