// Plays back stored silhouettes, and marks an event as right or wrong.

import { change, get } from "./api.js";
import { UNKNOWN_PERSON, personColour, tint } from "./colours.js";
import { busy, emptyState, h, named, offer, show } from "./dom.js";
import { SECOND } from "./format.js";
import { Player } from "./player.js";

const NO_ACTION = "other";

/** `event`, if there is one, is marked on the slider, and its subject stands out. */
export function clipPlayer(views, event, signal, what) {
  const seen = views.filter((view) => view.times_us.length);
  if (!seen.length) {
    const why = "No camera saw anybody then, or the silhouettes had left the broker or were dropped to keep the store within its size.";
    return emptyState(`No silhouettes for this ${what}`, why);
  }
  const origin = Math.min(...seen.map((view) => view.times_us[0]));
  const length = Math.max((Math.max(...seen.map((view) => view.times_us.at(-1))) - origin) / SECOND, 0.1);
  const player = new Player({ origin, length, cameras: seen.map((view) => view.camera), signal, loop: true });
  player.wall.add(seen);
  player.wall.zoom(seen);
  if (event) {
    const own = (camera, track) => !Object.keys(event.tracks).length || event.tracks[camera] === track;
    const alone = (camera) => new Set(seen.find((view) => view.camera === camera).tracks).size === 1;
    player.wall.personOf = (camera, track) => ({ colour: own(camera, track) || alone(camera) ? personColour(0) : UNKNOWN_PERSON });
    const share = (time) => `${Math.min(Math.max((time - origin) / SECOND / length, 0), 1) * 100}%`;
    const marked = { ...tint(event.action), "--from": share(event.start_us), "--to": share(event.under_way ? Infinity : event.known_us) };
    Object.entries(marked).forEach((pair) => player.controls.style.setProperty(...pair));
  }
  return [player.wall.element, player.controls];
}

export const markWrong = (id) => change("PUT", "mark", { id, action: NO_ACTION });

/** Null if it has no mark. */
export const verdict = ({ action, marked_as }) => marked_as && (marked_as === action ? "right" : "wrong");

/** Returns the element, and a function that is told each new state of the event. */
export function markControls(first, onMarked) {
  let event = first, actions = [];
  const problem = h("div", { role: "alert" });
  const send = (control, method, action) =>
    busy(control, problem, async () => {
      const { marked_as } = await change(method, "mark", method === "PUT" ? { id: event.id, action } : { id: event.id });
      update({ ...event, marked_as });
      onMarked?.(event);
    });
  const button = (text, action) => {
    const element = h("button", { onclick: () => send(element, element.ariaPressed === "true" ? "DELETE" : "PUT", action) }, text);
    return element;
  };
  const [right, wrong] = [button("Right", null), button("Wrong", NO_ACTION)];
  const really = h("select", { "aria-label": "What it really was", onchange: () => send(really, "PUT", really.value) });
  const hint = h("span.hint.grow", { role: "status" });

  function update(latest) {
    event = latest;
    const now = verdict(event), ended = event.end_us !== null;
    [right.ariaPressed, wrong.ariaPressed, really.hidden] = [now === "right", now === "wrong", now !== "wrong"];
    right.disabled = wrong.disabled = !ended;
    const others = named(actions.filter((action) => action !== event.action)).map(([name]) => [name, `It was ${name}`]);
    offer(really, [[NO_ACTION, "It was no action"], ...others], now === "wrong" ? event.marked_as : NO_ACTION);
    const text = !ended ? "It can be marked once it has an end." : now ? "Marked. Teach can retrain from it." : `Was it really ${event.action}?`;
    show(hint, text, () => text);
  }

  update(event);
  get("actions").then((answer) => ((actions = answer.actions), update(event)), () => {}); // the banner tells of a lost server
  return [h("div.stack.marking", {}, h("div.row", {}, hint, right, wrong, really), problem), update];
}
