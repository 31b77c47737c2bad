// Draws polygons over a camera's view. Corners are [x, y], each 0 to 1 from the top left.

import { fill, h, keepingFocus, svg } from "./dom.js";

const KEY_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 0.01;
const MIDDLE = [[0.35, 0.35], [0.65, 0.35], [0.65, 0.65], [0.35, 0.65]];

const within = (value) => Number(Math.min(Math.max(value, 0), 1).toFixed(3));
const placed = ([x, y]) => ({ left: `${x * 100}%`, top: `${y * 100}%` });

/** The same spots in a picture that has been turned by a quarter, clockwise. */
export const turned = (corners) => corners.map(([x, y]) => [within(1 - y), x]);

/** A shape has a `kind` (area, exclude or include), a `name` and `corners`. */
export class ShapeEditor {
  #outlines = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" });
  #handles = h("div");
  element = h("div.shapes", { onclick: (event) => this.#addCorner(event) }, this.#outlines, this.#handles);
  drawing = null; // the shape that takes each click as its next corner
  #shapes;
  #onChange;

  constructor(shapes, onChange) {
    [this.#shapes, this.#onChange] = [shapes, onChange];
  }

  begin(shape) {
    this.#shapes.push((this.drawing = shape));
    this.#onChange();
  }

  /** With no corner it becomes a square in the middle, which the keyboard can shape. */
  finish() {
    if (!this.drawing) return;
    if (!this.drawing.corners.length) this.drawing.corners = structuredClone(MIDDLE);
    if (this.drawing.corners.length < 3) throw new Error("A shape needs at least three corners.");
    this.drawing = null;
    this.#onChange();
  }

  remove(shape) {
    this.#shapes.splice(this.#shapes.indexOf(shape), 1);
    if (shape === this.drawing) this.drawing = null;
    this.#onChange();
  }

  show() {
    this.element.classList.toggle("drawing", this.drawing !== null);
    this.#showOutlines();
    const parts = (shape) => [this.#label(shape), shape.corners.map((_, at) => this.#handle(shape, at))];
    keepingFocus(this.#handles, () => fill(this.#handles, this.#shapes.map(parts)));
  }

  #showOutlines() {
    fill(this.#outlines, this.#shapes.map(({ kind, corners }) => svg("polygon", { "data-kind": kind, points: corners.join(" ") })));
  }

  #label({ name, corners }) {
    const middle = [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
    return name && corners.length > 2 && h("span", { style: placed(middle) }, name);
  }

  #cornerAt({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [within((clientX - left) / width), within((clientY - top) / height)];
  }

  #addCorner(event) {
    if (!this.drawing || event.target.closest("button")) return;
    this.drawing.corners.push(this.#cornerAt(event));
    this.#onChange();
  }

  #handle(shape, at) {
    const name = `Corner ${at + 1} of ${shape.name || `shape ${this.#shapes.indexOf(shape) + 1}`}`;
    const handle = h("button", { type: "button", "aria-label": name, "data-kind": shape.kind, style: placed(shape.corners[at]) });
    const move = (corner) => {
      Object.assign(handle.style, placed((shape.corners[at] = corner)));
      this.#showOutlines();
    };
    handle.onpointerdown = (down) => {
      let moved = false;
      handle.setPointerCapture(down.pointerId);
      handle.onpointermove = (event) => {
        moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
        if (moved) move(this.#cornerAt(event));
      };
      handle.onpointerup = () => {
        handle.onpointermove = null;
        const closes = !moved && shape === this.drawing && at === 0 && shape.corners.length > 2;
        setTimeout(() => (closes ? this.finish() : moved && this.#onChange())); // after its click, which must add no corner
      };
    };
    handle.onkeydown = (event) => {
      if (event.key === "Delete" && shape.corners.length > 3) shape.corners.splice(at, 1);
      else if (KEY_STEPS[event.key]) move(shape.corners[at].map((value, axis) => within(value + KEY_STEPS[event.key][axis] * KEY_STEP)));
      else return;
      event.preventDefault();
      this.#onChange();
    };
    return handle;
  }
}
