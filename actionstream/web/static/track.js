// The labeller's timeline: how much the subject moves, the marked spans, and the playhead.

import { tint } from "./colours.js";
import { fill, h, svg } from "./dom.js";
import { stopwatch } from "./format.js";

const PIXELS_PER_S = 22;
const TICK_S = 5;
const DRAG_PIXELS = 6;

export class Track {
  #spans = h("div.strip");
  #pending = h("div.block.pending", { hidden: true });
  #head = h("div.playhead");
  #length;
  #shown = null;
  #dragFrom = null;
  #timeAt;
  #edges;

  /** `motion` has a value from 0 to 1 for each equal step of the recording. `reach` gives the least and the
   *  greatest time to which a span's `start_s` or `end_s` can be dragged. */
  constructor({ length, motion, onSeek, onDrag, reach, onResize }) {
    [this.#length, this.#edges] = [length, { reach, onResize, onSeek }];
    const points = motion.map((value, at) => `${at + 0.5},${1 - value}`).join(" ");
    const graph = svg(
      "svg",
      { viewBox: `0 0 ${motion.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("polygon", { points: `0,1 ${points} ${motion.length},1` }),
    );
    const ticks = Array.from({ length: Math.ceil((length - 1.5) / TICK_S) }, (_, at) =>
      h("span.tick", { style: { left: this.#share(at * TICK_S) } }, stopwatch(at * TICK_S)),
    );
    const lane = h("div.lane", {}, this.#spans, this.#pending);
    const sheet = h("div.sheet", { style: { width: `${length * PIXELS_PER_S}px` } }, ticks, graph, lane, this.#head);
    this.element = h("div.track", { tabindex: -1 }, sheet);

    const timeAt = (this.#timeAt = ({ clientX }) =>
      Math.min(Math.max((clientX - sheet.getBoundingClientRect().left) / sheet.offsetWidth, 0), 1) * length);
    sheet.addEventListener("click", (event) => onSeek(timeAt(event)));
    sheet.addEventListener("pointerdown", (down) => {
      if (down.pointerType === "touch" || down.button) return; // a finger scrolls
      const from = timeAt(down);
      sheet.setPointerCapture(down.pointerId);
      sheet.onpointermove = (event) => {
        if (lane.contains(down.target) && Math.abs(event.clientX - down.clientX) > DRAG_PIXELS) this.#dragFrom = from;
        onSeek(timeAt(event));
      };
      sheet.onlostpointercapture = (event) => {
        if (this.#dragFrom !== null) onDrag(from, timeAt(event));
        sheet.onpointermove = this.#dragFrom = null;
      };
    });
  }

  #share(seconds) {
    return `${(seconds / this.#length) * 100}%`;
  }

  #place(from, to) {
    return { left: this.#share(Math.min(from, to)), width: this.#share(Math.abs(to - from)) };
  }

  showLabels(labels) {
    const block = (label) => {
      const style = { ...tint(label.action), ...this.#place(label.start_s, label.end_s) };
      const edge = (key) => h("i.edge", { "data-edge": key, onpointerdown: (down) => this.#dragEdge(down, label, key) });
      return h("div.block", { title: label.action, style }, h("span", {}, label.action), edge("start_s"), edge("end_s"));
    };
    fill(this.#spans, labels.map(block));
  }

  #dragEdge(down, label, key) {
    if (down.button) return;
    down.stopPropagation();
    const { reach, onResize, onSeek } = this.#edges;
    const [edge, [least, most], grip] = [down.target, reach(label, key), this.#timeAt(down) - label[key]];
    let seconds = label[key];
    edge.setPointerCapture(down.pointerId);
    edge.onpointermove = (event) => {
      if (seconds === label[key] && Math.abs(event.clientX - down.clientX) < 2) return;
      seconds = Math.min(Math.max(this.#timeAt(event) - grip, least), most);
      const { start_s, end_s } = { ...label, [key]: seconds };
      Object.assign(edge.parentElement.style, this.#place(start_s, end_s));
      onSeek(seconds);
    };
    edge.onlostpointercapture = () => {
      edge.onpointermove = null;
      if (seconds !== label[key]) onResize(label, key, seconds);
    };
  }

  /** `marked` is where an unfinished span began, or null. */
  showTime(seconds, marked) {
    const from = this.#dragFrom ?? marked;
    this.#pending.hidden = from === null;
    if (from !== null) Object.assign(this.#pending.style, this.#place(from, seconds));
    if (seconds === this.#shown) return;
    this.#shown = seconds;
    this.#head.style.left = this.#share(seconds);
    const { scrollLeft, clientWidth } = this.element;
    const x = this.#head.offsetLeft;
    if (x < scrollLeft || x > scrollLeft + clientWidth) this.element.scrollLeft = x - clientWidth / 4;
  }
}
