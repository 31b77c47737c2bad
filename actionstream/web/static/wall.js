// A tile for each camera, showing its silhouettes at a given time.

import { personColour } from "./colours.js";
import { h, showEach } from "./dom.js";
import { SECOND, breakable } from "./format.js";
import { MASK_BYTES, outline } from "./outline.js";

const STALE = 0.6 * SECOND;
const LABEL_PX = 11;
const LABELS_FROM_PX = 320; // in a narrower picture, several people get only their numbers

export class Wall {
  element = h("div.wall");
  /** The colour of a camera's track, and its label if it has one. */
  personOf = () => ({ colour: personColour(0) });
  #cameras = new Map();

  #camera(name) {
    if (!this.#cameras.has(name)) {
      const canvas = h("canvas", { role: "img", "aria-label": `Silhouette from ${name}` });
      this.#cameras.set(name, { canvas, aspect: 4 / 3, crop: null, areas: {}, seconds: new Map(), drawn: undefined });
    }
    return this.#cameras.get(name);
  }

  /** `caption` gives what stands beside a camera's name. */
  setCameras(cameras, caption = () => null) {
    const columns = cameras.length <= 3 ? cameras.length : Math.min(Math.ceil(cameras.length / 2), 4);
    this.element.style.setProperty("--columns", columns);
    cameras.forEach(({ name, areas = {} }) => (this.#camera(name).areas = areas));
    showEach(this.element, cameras, ({ name }) => name, () => h("figure"), (camera) => [
      this.#camera(camera.name).canvas,
      h("figcaption", {}, h("b", { title: camera.name }, breakable(camera.name)), caption(camera)),
    ]);
  }

  aspectOf(name) {
    return this.#camera(name).aspect;
  }

  add(views) {
    for (const view of views) {
      const camera = this.#camera(view.camera);
      const bits = Uint8Array.from(atob(view.masks), (letter) => letter.charCodeAt(0));
      camera.aspect = view.aspect;
      view.times_us.forEach((time, at) => {
        const second = Math.floor(time / SECOND);
        if (!camera.seconds.has(second)) camera.seconds.set(second, new Map());
        const track = view.tracks[at];
        const frame = { time, track, box: view.boxes[at], bits: bits.subarray(at * MASK_BYTES, (at + 1) * MASK_BYTES) };
        camera.seconds.get(second).set(`${track} ${time}`, frame);
      });
    }
  }

  /** Shows only the part of each picture in which the subject appears. */
  zoom(views) {
    for (const { camera, boxes } of views) {
      const [left, top] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
      const [right, bottom] = [0, 1].map((axis) => Math.max(...boxes.map((box) => box[axis] + box[axis + 2])));
      const margin = (bottom - top) / 10;
      this.#camera(camera).crop = [left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin];
    }
  }

  /** Forgets the frames that are more than `reach` from the time that `timeOf` gives for their camera. */
  forget(timeOf, reach) {
    for (const [name, { seconds }] of this.#cameras) {
      for (const second of seconds.keys()) if (Math.abs(second * SECOND - timeOf(name)) > reach) seconds.delete(second);
    }
  }

  draw(timeOf) {
    for (const [name, camera] of this.#cameras) {
      const time = timeOf(name);
      const latest = new Map();
      for (const second of [Math.floor(time / SECOND) - 1, Math.floor(time / SECOND)]) {
        for (const frame of camera.seconds.get(second)?.values() ?? []) {
          if (frame.time <= time && frame.time > (latest.get(frame.track)?.time ?? time - STALE)) latest.set(frame.track, frame);
        }
      }
      paint(camera, [...latest.values()].map((frame) => ({ ...frame, ...this.personOf(name, frame.track) })));
    }
  }
}

function paint(camera, frames) {
  const { canvas, aspect, crop, areas } = camera;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  const content = JSON.stringify([width, height, aspect, areas, frames.map(({ time, track, colour, label }) => [time, track, colour, label])]);
  if (content === camera.drawn) return;
  camera.drawn = content;
  Object.assign(canvas, { width, height });
  const [cropLeft, cropTop, cropWidth, cropHeight] = crop ?? [0, 0, aspect, 1];
  const unit = Math.min(height / cropHeight, width / cropWidth); // pixels per picture height
  const [x, y] = [width / 2 - unit * (cropLeft + cropWidth / 2), height / 2 - unit * (cropTop + cropHeight / 2)];
  const context = canvas.getContext("2d");
  context.font = `600 ${LABEL_PX * devicePixelRatio}px system-ui, sans-serif`;
  for (const [name, corners] of Object.entries(areas)) {
    paintArea(context, name, corners.map(([across, down]) => [x + across * aspect * unit, y + down * unit]));
  }
  const boxes = frames.map(({ box }) => box.map((value, at) => value * unit + [x, y, 0, 0][at]));
  frames.forEach(({ bits, colour }, at) => {
    const [left, top, boxWidth, boxHeight] = boxes[at];
    context.setTransform(boxWidth, 0, 0, boxHeight, left, top);
    context.fillStyle = colour;
    context.fill(outline(bits));
  });
  context.resetTransform();
  const crowded = frames.length > 1 && canvas.clientWidth < LABELS_FROM_PX;
  const taken = [];
  for (const { label, colour, track } of frames.toSorted((a, b) => a.track - b.track)) {
    const box = boxes[frames.findIndex((frame) => frame.track === track)];
    if (label) taken.push(paintLabel(context, crowded ? label.split(" ")[0] : label, colour, box, taken));
  }
}

function paintArea(context, name, corners) {
  context.beginPath();
  corners.forEach((corner) => context.lineTo(...corner));
  context.closePath();
  Object.assign(context, { fillStyle: "#ffffff10", strokeStyle: "#ffffff40", lineWidth: devicePixelRatio });
  context.fill();
  context.stroke();
  const middle = (axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length;
  Object.assign(context, { fillStyle: "#ffffff70", textAlign: "center", textBaseline: "middle" });
  context.fillText(name, middle(0), middle(1));
}

/** Above the person, within the picture, and clear of the labels that have `taken` a place. Returns its own. */
function paintLabel(context, text, colour, [left, top, boxWidth], taken) {
  const [padding, height] = [4, LABEL_PX + 5].map((pixels) => pixels * devicePixelRatio);
  const width = Math.min(context.measureText(text).width + 2 * padding, context.canvas.width);
  const x = Math.min(Math.max(left + (boxWidth - width) / 2, 0), context.canvas.width - width);
  const isFree = (y) => y >= 0 && !taken.some((other) => Math.abs(other.y - y) < height && other.x < x + width && x < other.x + other.width);
  const best = Math.max(top - height - padding / 2, 0);
  const y = [0, -1, -2, -3, 1, 2, 3].map((rows) => best + rows * height).find(isFree) ?? best;
  context.fillStyle = "#0b1117cc";
  context.fillRect(x, y, width, height);
  Object.assign(context, { fillStyle: colour, textAlign: "left", textBaseline: "middle" });
  context.fillText(text, x + padding, y + height / 2, width - 2 * padding);
  return { x, y, width };
}
