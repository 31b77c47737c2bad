// What stands above every view: open alerts, and whatever is not live and healthy.

import { change } from "./api.js";
import { attempt, h, notice, show } from "./dom.js";
import { counted } from "./format.js";
import { zonesProblem } from "./health.js";
import { Sound } from "./sound.js";

const ALERT_REPEAT_MS = 4000;
const LOST_AFTER_MS = 10_000; // a short outage makes no sound
const LOST_REPEAT_MS = 60_000;

const byId = (id) => document.getElementById(id);
const sound = new Sound(byId("sound"));
const heard = new Set();
let alertedAt = -Infinity, lostSoundAt = null;

byId("sign-out").addEventListener("click", () =>
  attempt(byId("problems"), () => change("DELETE", "session").then(() => location.reload())),
);

/** `silence` says why the server is not heard, if it is not. `overview` is then its last answer, or null. */
export function showFrame(tab, overview, silence) {
  const [text, tone, problems] = condition(overview, silence);
  show(byId("connection"), text, () => text);
  byId("connection").dataset.tone = tone;
  show(byId("problems"), problems, () => problems.map(([tone, text, own]) => (own ? plain : notice)(tone, text)));

  const waiting = overview?.alerts.open.filter((alert) => alert.state === "raised") ?? [];
  byId("alarm").hidden = !waiting.length;
  show(byId("alarm"), waiting.length, (count) => counted(count, "alert"));
  const warning = waiting.length ? `(${counted(waiting.length, "alert")}) ` : tone === "bad" ? `(${text}) ` : "";
  document.title = `${warning}${tab} · actionstream`;
  document.querySelector("nav a[href='#setup']").hidden = !(overview?.setup.site || overview?.setup.rules);
  makeSounds(waiting, Boolean(silence) || overview?.broker === "away");
}

/** For a text that begins with a user's name for something, which must keep its spelling. */
const plain = (tone, text) => h("div.notice", { "data-tone": tone }, h("p", {}, text));

function condition(overview, silence) {
  if (silence) return ["No server", "bad", [["bad", `${silence} Nothing here is live.`]]];
  if (!overview) return ["Connecting", "idle", []];
  const { broker, problems, zones, alerts, setup } = overview;
  const notices = problems.map((text) => ["bad", text]);
  if (broker !== "connected") return broker === "away" ? ["No broker", "bad", notices] : ["Connecting", "warn", notices];
  notices.push(...alerts.problems.map((text) => ["bad", text]));
  const fault = zonesProblem(zones);
  if (fault) return [fault.short, fault.tone, [...notices, [fault.tone, fault.text, true]]];
  if (!alerts.running && (alerts.problems.length || setup.rules)) return ["Rules not running", "bad", notices];
  return notices.length ? [counted(notices.length, "fault"), "warn", notices] : ["Connected", "good", []];
}

function makeSounds(waiting, lost) {
  const now = Date.now();
  const fresh = waiting.filter(({ alert_id }) => !heard.has(alert_id));
  fresh.forEach(({ alert_id }) => heard.add(alert_id));
  if (waiting.some(({ severity }) => severity !== "info")) {
    if (fresh.length || now - alertedAt >= ALERT_REPEAT_MS) {
      alertedAt = now;
      sound.play("alert");
    }
  } else if (fresh.length) {
    sound.play("notice");
  }
  lostSoundAt = lost ? (lostSoundAt ?? now + LOST_AFTER_MS) : null;
  if (lost && now >= lostSoundAt) {
    lostSoundAt = now + LOST_REPEAT_MS;
    sound.play("lost");
  }
}
