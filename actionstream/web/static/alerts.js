// Alerts: how one reads, answering it, and its playback.

import { change, get, query, repeat } from "./api.js";
import { badge, busy, emptyState, fill, h, notice, once, openSheet, show } from "./dom.js";
import { SECOND, breakable, recently, span } from "./format.js";
import { clipPlayer, markControls, markWrong } from "./playback.js";

const TONES = { critical: "bad", warning: "warn", info: "idle" };
const CLIP_REFRESH_MS = 2000;
const CLIP_AFTER = 12 * SECOND; // by then, the last of its silhouettes have come

export const alertTone = (alert) => (alert.open && alert.state === "raised" ? TONES[alert.severity] : "idle");

/** Its message begins with the zone, and ends with a time in the rules file's time zone. */
export function alertTitle({ message, zone }) {
  const text = (message.startsWith(`${zone}: `) ? message.slice(zone.length + 2) : message).replace(/,? (since |at )?\d{4}-\d\d-\d\d \d\d:.*$/, "");
  return [h("b", {}, breakable(zone)), h("span", {}, breakable(text))];
}

export function alertFacts(alert) {
  const who = alert.acknowledged_by ? ` from ${alert.acknowledged_by}` : "";
  const answer = alert.false_alarm ? `marked as false${who}` : who || alert.state === "acknowledged" ? `acknowledged${who}` : null;
  const over = alert.state === "resolved" ? `over: ${alert.reason}` : !alert.open && alert.state === "raised" && "its service no longer has it";
  const facts = [recently(alert.time_us), `rule ${alert.rule}`, answer, alert.open && alert.lasting && "still going on", over];
  return facts.filter(Boolean).join(" · ");
}

export const age = (alert) => {
  const seconds = Date.now() / 1000 - alert.raised_us / SECOND;
  return seconds < 120 ? "just now" : `${span(seconds)} ago`;
};

/** The buttons that answer it. `outcome` is told what happened. */
export function answerButtons(alert, outcome) {
  const button = (selector, text, falseAlarm) => {
    const element = h(selector, { onclick: once(() => busy(element, outcome, () => answer(alert, falseAlarm, outcome))) }, text);
    return element;
  };
  const waiting = alert.open && alert.state === "raised";
  return [waiting && button("button.primary", "Acknowledge", false), waiting && button("button", "False alarm", true)];
}

async function answer(alert, false_alarm, outcome) {
  await change("POST", "acknowledgement", { ids: [alert.alert_id], false_alarm });
  // Another action can be real although its alert was not wanted, as when a nurse walks by at night.
  if (!(false_alarm && alert.kind === "action" && alert.action === "fall")) return;
  const marked = await Promise.all(alert.events.map(markWrong)).then(
    () => notice("good", "The event is marked as no fall. Teach can retrain from it."),
    (error) => notice("warn", `The alert is answered, but its event could not be marked for retraining: ${error.message}`),
  );
  fill(outcome, marked);
}

/** Returns a function that is told each overview's alerts. */
export function openAlert(first, signal) {
  const [facts, buttons, outcome, clip, marking] = [h("p.hint"), h("div.row.answers"), h("div", { role: "status" }), h("div.stack"), h("div")];
  openSheet("Alert", signal, (closing, close) => {
    let playing = new AbortController(), updateMark;
    closing.addEventListener("abort", () => playing.abort());
    let complete = false;
    repeat(closing, CLIP_REFRESH_MS, async () => {
      if (complete) return;
      const late = Date.now() * 1000 > first.time_us + CLIP_AFTER;
      const { views, event } = await get("alert", { id: first.alert_id }).catch((error) => {
        if (!clip.children.length) fill(clip, emptyState("Cannot play this alert", error.message));
        throw error;
      });
      if (closing.aborted) return;
      show(clip, views.map((view) => view.times_us.length), () => {
        playing.abort();
        playing = new AbortController();
        return clipPlayer(views, event, playing.signal, "alert");
      });
      if (event && !updateMark) marking.append(([, updateMark] = markControls(event))[0]);
      if (event) updateMark(event);
      complete = late && !event;
    });
    const live = h("a.button", { href: `#live${query({ zone: first.zone })}` }, "Watch live");
    const heading = h("div.now", {}, h("h2.alert-title", {}, alertTitle(first)), first.replayed && badge("replay"), h("button.close", { onclick: close }, "Close"));
    return [heading, facts, clip, h("div.row.answers", {}, buttons, live), outcome, marking];
  });

  function update(alerts) {
    const alert = alerts.find(({ alert_id }) => alert_id === first.alert_id);
    if (!alert) return;
    show(facts, alertFacts(alert), (text) => text);
    show(buttons, [alert.open, alert.state], () => answerButtons(alert, outcome));
  }
  update([first]);
  return update;
}
