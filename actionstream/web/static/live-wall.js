// A wall of cameras that follows a zone.

import { poll, repeat } from "./api.js";
import { UNKNOWN_PERSON, personColour } from "./colours.js";
import { eachFrame, h, state } from "./dom.js";
import { SECOND } from "./format.js";
import { asUnknown, describeCamera, link, postureText } from "./health.js";
import { Wall } from "./wall.js";

const POLL_MS = 200;
const DELAY = 0.6 * SECOND; // records come in bursts, so the picture runs this far behind to stay smooth

const MOST_TRACKS = 1000; // whose subjects are remembered

/** Returns the wall. `onNews` is given each new state of the zone. With `only`, the wall has that camera alone. */
export function liveWall(name, signal, onNews, only) {
  const [wall, clock, people] = [new Wall(), new Clock(), new Map()];
  let latest;
  // A camera that sees somebody but has fallen behind keeps its newest picture, which would otherwise go blank.
  const newest = new Map();
  const tracking = (name) => !link.lost && latest?.cameras.some((camera) => camera.name === name && camera.state === "person");
  const timeOf = (camera) => Math.min(clock.timeOf(camera), tracking(camera) ? (newest.get(camera) ?? Infinity) : Infinity);
  wall.personOf = (camera, track) => people.get(`${track} ${camera}`) ?? { colour: UNKNOWN_PERSON };

  function showZone() {
    const zone = link.lost ? asUnknown({ ...latest, time_us: latest.replayed ? latest.time_us : Date.now() * 1000 }) : latest;
    const cameras = zone.cameras.map((camera) => describeCamera(camera, zone.replayed));
    const tiles = cameras.filter((camera) => !only || camera.name === only).map(({ name, text, tone, areas, late, dropped }) => ({ name, text, tone, areas: only ? {} : areas, lost: late + dropped }));
    wall.setCameras(tiles, caption);
    onNews?.({ ...zone, cameras });
  }

  repeat(signal, POLL_MS, async () => {
    latest = await poll("live", { zone: name, after: latest?.cursor });
    notePeople(people, latest);
    wall.add(latest.views);
    latest.views.forEach(({ camera, times_us }) => times_us.length && newest.set(camera, times_us.at(-1)));
    clock.follow(latest.views);
    wall.forget(timeOf, 5 * SECOND);
    if (!signal.aborted) showZone();
  });
  repeat(signal, POLL_MS, () => link.lost && latest && showZone()); // the other loop may be waiting for an answer
  eachFrame(signal, (elapsed) => {
    clock.advance(elapsed);
    wall.draw(timeOf);
  });
  return wall;
}

/** A camera in trouble says so across its picture, where it shows at any width. */
const caption = ({ text, tone, lost }) => [
  state(lost && tone !== "bad" ? `${text} · ${lost.toLocaleString()} lost` : text, tone),
  ["bad", "warn"].includes(tone) && h("span.cover-note", { "data-tone": tone, "aria-hidden": "true" }, text),
];

/** The picture runs behind, so a track keeps its colour after its subject has left. Without a status it has no label. */
function notePeople(people, { subjects, tracks }) {
  people.forEach((person, key) => (people.size > MOST_TRACKS ? people.delete(key) : (person.label = null)));
  for (const person of subjects) {
    const label = [person.subject, postureText(person), ...person.areas].filter(Boolean).join(" · ");
    for (const [camera, track] of Object.entries(tracks[person.subject] ?? {})) {
      people.set(`${track} ${camera}`, { colour: personColour(person.colour), label });
    }
  }
}

/** The time to draw. Cameras share one, except any whose own clock is far from the others'. */
class Clock {
  #time = 0;
  #apart = new Map();

  follow(views) {
    const latest = views.filter((view) => view.times_us.length).map((view) => [view.camera, view.times_us.at(-1)]);
    const near = (time) => Math.abs(time - DELAY - this.#time) < 1.5 * SECOND;
    const inStep = latest.filter(([camera, time]) => near(time) && !this.#apart.has(camera));
    if (inStep.length) {
      this.#time += (Math.max(...inStep.map(([, time]) => time)) - DELAY - this.#time) / 8;
    }
    for (const [camera, time] of latest) {
      const offset = time - DELAY - this.#time;
      if (near(time)) this.#apart.delete(camera);
      else if (Math.abs(offset - (this.#apart.get(camera) ?? 0)) > DELAY / 2) this.#apart.set(camera, offset);
    }
    if (latest.length && latest.every(([camera]) => this.#apart.has(camera))) {
      const jump = this.#apart.get(latest[0][0]);
      this.#time += jump;
      this.#apart.forEach((offset, camera) => this.#apart.set(camera, offset - jump));
    }
  }

  advance(elapsed) {
    this.#time += elapsed;
  }

  timeOf = (camera) => this.#time + (this.#apart.get(camera) ?? 0);
}
