// The cameras seen from above, and where the subject faces. A bearing of 0 points up, and they run clockwise.

import { h, show, svg } from "./dom.js";

const RING = 62;

export class Rig {
  #cameras = svg("g");
  #subject = svg(
    "g",
    { class: "subject" },
    svg("path", { class: "gaze", d: "M0 -34 L8 -21 L0 -24 L-8 -21 Z" }),
    svg("ellipse", { rx: 16, ry: 7.5 }),
    svg("circle", { r: 6.5, cy: -1 }),
  );
  #caption = h("p.hint");
  #turn = 0;
  #picture = svg(
    "svg",
    { viewBox: "-140 -96 280 192", role: "img", "aria-label": "The cameras seen from above" },
    svg("circle", { class: "floor", r: RING }),
    this.#cameras,
    this.#subject,
  );
  element = h("div.rig", {}, this.#picture, this.#caption);

  /** `cameras` have a name, an azimuth_deg and a tone. */
  update(cameras, zoneState, facing) {
    const present = zoneState === "present";
    const placed = cameras.filter((camera) => camera.azimuth_deg !== null);
    const marks = placed.map(({ name, azimuth_deg, tone }) => [name, azimuth_deg, tone]);
    show(this.#cameras, marks, () => marks.map((mark, at) => cameraMark(...mark, marks.slice(0, at))));
    this.#picture.toggleAttribute("hidden", !placed.length);
    this.#subject.toggleAttribute("hidden", !present);
    this.#subject.classList.toggle("facing", facing !== null);
    if (facing !== null) this.#turn += ((((facing - this.#turn) % 360) + 540) % 360) - 180; // the short way round
    this.#subject.style.transform = `rotate(${this.#turn}deg)`;

    let text = facing === null ? "Facing not known" : `Facing ${((Math.round(facing) % 360) + 360) % 360}°`;
    if (zoneState === "empty") text = "Nobody in view";
    if (!["present", "empty"].includes(zoneState)) text = zoneState === "hidden" ? "Nobody in view" : "Not live";
    if (placed.some((camera) => camera.azimuth_estimated)) text += " · bearings estimated";
    if (placed.length < cameras.length) text += ` · ${cameras.length - placed.length} without a bearing`;
    if (!placed.length) text = "Cameras appear here once two of them have seen somebody walk about, or if each has an azimuth_deg.";
    if (!cameras.length) text = "No camera has been heard from.";
    this.#caption.textContent = text;
  }
}

function cameraMark(name, azimuth, tone, earlier) {
  const angle = (azimuth * Math.PI) / 180;
  const [x, y] = [-Math.sin(angle), Math.cos(angle)]; // it stands opposite to where it looks
  const neighbours = earlier.filter(([, other]) => Math.cos(((other - azimuth) * Math.PI) / 180) > 0.97).length;
  const anchor = Math.abs(x) < 0.3 ? "middle" : x > 0 ? "start" : "end";
  const place = { x: x * (RING + 14), y: y * (RING + 17) + 3.5 + neighbours * 11 * (y > 0.5 ? 1 : -1) };
  return svg(
    "g",
    { "data-tone": tone },
    svg("title", {}, `${name} looks towards ${Math.round(azimuth)}°`),
    svg(
      "g",
      { transform: `rotate(${azimuth}) translate(0 ${RING})` },
      svg("path", { class: "cone", d: "M0 0 L-11 -28 Q0 -32 11 -28 Z" }),
      svg("path", { class: "camera", d: "M-4.5 8 V-1 H-2 L-4 -6 H4 L2 -1 H4.5 V8 Z" }),
    ),
    svg("text", { ...place, "text-anchor": anchor }, name.length > 11 ? `${name.slice(0, 10)}…` : name),
  );
}
