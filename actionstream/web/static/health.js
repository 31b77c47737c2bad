// Whether what the page shows is live, and the words for each way in which it may not be.

import { personColour } from "./colours.js";
import { h } from "./dom.js";
import { actionChip, counted, span } from "./format.js";

/** `lost` is set while the server or the broker is away. Nothing is then known of any zone. */
export const link = { lost: false };

const ZONE_STATES = {
  present: ["Somebody in view", "good"],
  hidden: ["Somebody out of view", "idle"],
  empty: ["Empty", "idle"],
  finished: ["Finished", "idle"],
  starting: ["Starting", "warn"],
  behind: ["Behind", "bad"],
  blind: ["Cannot see", "bad"],
  no_worker: ["No worker", "bad"],
  offline: ["Offline", "bad"],
  unknown: ["Not known", "bad"],
};
const CAMERA_STATES = {
  person: ["tracking", "good"],
  empty: ["empty", "idle"],
  finished: ["finished", "idle"],
  starting: ["starting", "warn"],
  abstaining: ["unclear view", "warn"],
  offline: ["no picture", "bad"],
  ended: ["stopped", "bad"],
  silent: ["not reporting", "bad"],
  wrong_clock: ["wrong clock", "bad"],
  unknown: ["not known", "bad"],
};
const BACKLOG_S = 2;

export const isLive = (zone) => ["present", "hidden", "empty"].includes(zone.state);
export const isFailing = (zone) => !isLive(zone) && !zone.replayed && zone.state !== "finished";

export const asUnknown = (zone) => ({
  ...zone,
  state: "unknown",
  action: null,
  troubles: [],
  scores: {},
  open_events: [],
  cameras: zone.cameras?.map((camera) => ({ ...camera, state: "unknown" })),
});

/** Its text and its tone. */
export function zoneState(zone) {
  if (zone.state === "behind") return [`${span(zone.behind_s, 0)} behind`, "bad"];
  const [text, tone] = ZONE_STATES[zone.state];
  return [text, isLive(zone) && zone.troubles.length ? "warn" : tone];
}

export function describeCamera(camera, replayed = false) {
  let [text, tone] = CAMERA_STATES[camera.state] ?? [camera.state, "warn"];
  if (replayed && camera.state === "ended") {
    [text, tone] = ["finished", "idle"];
  } else if (camera.state === "wrong_clock") {
    text = `clock ${span(Math.abs(camera.clock_offset_s), 0)} ${camera.clock_offset_s > 0 ? "fast" : "slow"}`;
  } else if (tone !== "bad" && camera.backlog_s > BACKLOG_S && !replayed) {
    [text, tone] = [`${span(camera.backlog_s, 0)} behind`, "warn"];
  }
  return { ...camera, text, tone };
}

export const cameraTroubles = (zone) =>
  zone.troubles.map((camera) => describeCamera(camera)).map(({ name, text, tone, cause }) => ({ text: `${name}: ${text}`, tone, cause }));

/** What is wrong with the zones: a few words for the header, its tone, and a sentence. Null if all is well. */
export function zonesProblem(zones) {
  const [failing, impaired] = [zones.filter(isFailing), zones.filter((zone) => isLive(zone) && zone.troubles.length)];
  const parts = [
    ...failing.map((zone) => `${zone.name} is not live: ${zoneState(zone)[0].toLowerCase()}`),
    ...impaired.flatMap((zone) => cameraTroubles(zone).map(({ text }) => `${zone.name}, camera ${text}`)),
  ];
  if (!parts.length) return null;
  const tone = failing.some((zone) => zone.state !== "starting") ? "bad" : "warn";
  const short = failing.length ? `${counted(failing.length, "zone")} not live` : counted(parts.length, "camera fault");
  return { short, tone, text: parts.slice(0, 3).join("; ") + (parts.length > 3 ? `; and ${parts.length - 3} more.` : ".") };
}

export const postureText = ({ posture, on_floor }) => [posture, on_floor && "on the floor"].filter(Boolean).join(" ");

/** A line for each person. If the zone is not live, they are the last that were known, and it says so. */
export function peopleRows(zone) {
  const live = isLive(zone);
  const row = (person) => {
    const where = [postureText(person) || "posture not known", ...person.areas.map((area) => `in ${area}`), !person.in_view && "out of view"];
    return h(
      "p.person",
      { "data-floor": person.on_floor },
      h("b", { style: { "--colour": personColour(person.colour) }, title: `Subject ${person.subject}` }, person.subject),
      h("span", {}, where.filter(Boolean).join(", ")),
      live && person.action && actionChip(person.action),
    );
  };
  return [!live && zone.subjects.length > 0 && h("p.hint", {}, "Last known, not now:"), zone.subjects.map(row)];
}
