// Teach, second step: mark on a recording when each action starts and ends.

import { address, get } from "./api.js";
import { actionPicker } from "./action-picker.js";
import { attempt, card, emptyState, fill, h, notice, sentence, shortcuts, show, state } from "./dom.js";
import { SECOND, actionChip, breakable, counted } from "./format.js";
import { labelTable } from "./label-table.js";
import { openLabels } from "./labels.js";
import { Player } from "./player.js";
import { Track } from "./track.js";

const CHUNK_S = 4;
const STATUSES = { saved: ["Saved", "good"], saving: ["Saving", "idle"], failed: ["Not saved yet", "bad"], conflict: ["Not saved yet", "bad"] };
const KEYS = [
  ["Space", "play or pause"],
  ["← →", "step; with Shift, 1 s"],
  ["↑ ↓", "previous or next span"],
  ["1–9", "choose the action"],
  ["I", "mark the start"],
  ["O", "mark the end"],
  ["Del", "remove the span here"],
  ["Ctrl+Z", "undo; with Shift, redo"],
];

const rounded = (seconds) => Number(seconds.toFixed(2));

export function labelView({ values: { recording: name }, signal }) {
  const page = h("div.page", {}, emptyState("Opening the recording", "A long one takes a few seconds."));
  const back = h("a.button", { href: "#teach" }, "Back to Teach");
  get("recording", { name }).then(
    (recording) => signal.aborted || fill(page, editor(name, recording, signal)),
    (error) => fill(page, emptyState("Cannot open this recording", error.message, back)),
  );
  return page;
}

function editor(name, recording, signal) {
  const { origin_us: origin, duration_s: length, cameras, motion } = recording;
  const labels = openLabels(name, recording);
  let marked = null;

  const [status, saving, problem] = [h("span", { role: "status" }), h("div"), h("div", { role: "alert" })];
  const [total, marking] = [h("span.hint"), h("span.hint.grow")];
  const none = h("p.hint", {}, "Mark each action from its start to its end. Time left unmarked teaches what is no action.");
  const [undo, redo] = [h("button", { onclick: () => labels.undo() }, "Undo"), h("button", { onclick: () => labels.redo() }, "Redo")];
  // With the focus on a button or a field, Space and the arrows would go to it.
  const toKeys = () => track.element.focus({ preventScroll: true });
  const thenKeys = (act) => () => (act(), toKeys());

  const seek = (seconds) => player.seek(seconds);
  const picker = actionPicker([...labels.all.map((label) => label.action), ...recording.actions], recording.known_actions, () => {
    toKeys();
    showLabels();
  });
  const spans = labelTable(labels, length, seek);
  const reach = (label, key) => labels.reach(label, key, length);
  const onResize = (label, key, seconds) => {
    const [least, most] = reach(label, key);
    attempt(problem, () => labels.edit(label, { [key]: Math.min(Math.max(rounded(seconds), least), most) }));
  };
  const track = new Track({ length, motion, onSeek: seek, onDrag: addSpan, reach, onResize });
  const onFrame = (seconds) => {
    track.showTime(seconds, marked);
    return fetchAround(seconds);
  };
  const player = new Player({ origin, length, cameras, signal, onFrame });
  const fetchAround = chunkLoader(name, origin, player.wall);

  function addSpan(from, to) {
    attempt(problem, () => {
      const action = picker.chosen();
      if (!action) throw new Error("Name the action first, under Action.");
      if (from === null) throw new Error("Mark the start first.");
      const covered = labels.add({ start_s: rounded(Math.min(from, to)), end_s: rounded(Math.max(from, to)), action, facing_deg: null });
      if (covered.length) fill(problem, notice("warn", `The new span took time from ${counted(covered.length, "other")}. Undo brings that back.`));
      marked = null;
    });
  }

  function showLabels() {
    track.showLabels(labels.all);
    spans.update(picker.all());
    show(marking, picker.chosen() ?? null, (action) => (action ? ["as ", actionChip(action)] : "Name an action to begin."));
    none.hidden = labels.all.length > 0;
    undo.ariaDisabled = labels.canUndo ? null : "true";
    redo.ariaDisabled = labels.canRedo ? null : "true";
    total.textContent = counted(labels.all.length, "span");
    show(status, STATUSES[labels.status], (parts) => state(...parts));
    show(saving, [labels.status, labels.problem], ([now, why]) => {
      if (now === "failed") return notice("bad", `${sentence(why)} Your labels are kept in this browser, and saving is tried again.`);
      const settle = (keepMine) => () => attempt(problem, async () => labels.settle(await get("recording", { name }), keepMine));
      const buttons = [h("button", { onclick: settle(true) }, "Keep mine"), h("button", { onclick: settle(false) }, "Use the file's")];
      return now === "conflict" && notice("warn", why, buttons);
    });
  }

  const markStart = thenKeys(() => (marked = player.seconds));
  const markEnd = thenKeys(() => addSpan(marked, player.seconds));
  const jump = (label) => label && player.seek(label.start_s);
  const removeHere = () => {
    const here = labels.all.findLast(({ start_s, end_s }) => start_s <= player.seconds + 0.01 && player.seconds - 0.01 <= end_s);
    if (here) labels.remove(here);
  };
  shortcuts(signal, {
    ...Object.fromEntries([..."123456789"].map((digit) => [digit, () => picker.press(digit)])),
    i: markStart,
    o: markEnd,
    escape: () => (marked = null),
    delete: removeHere,
    backspace: removeHere,
    "ctrl+z": (event) => (event.shiftKey ? labels.redo() : labels.undo()),
    "ctrl+y": () => labels.redo(),
    arrowup: () => jump(labels.all.findLast(({ start_s }) => start_s < player.seconds - 0.01)),
    arrowdown: () => jump(labels.all.find(({ start_s }) => start_s > player.seconds + 0.01)),
  });

  labels.onChange = showLabels;
  showLabels();

  const download = (path, suffix, text) => h("a", { href: address(path, { name }), download: name + suffix }, text);
  const marks = h(
    "div.row",
    {},
    h("button", { onclick: markStart }, "Mark start", h("kbd", {}, "I")),
    h("button", { onclick: markEnd }, "Mark end", h("kbd", {}, "O")),
    marking,
    undo,
    redo,
  );
  return [
    h("div.heading", {}, h("h1", {}, breakable(name)), status, h("a.button.primary", { href: "#teach" }, "Done")),
    saving,
    h(
      "div.columns.labeller",
      {},
      h(
        "section.card.stack",
        {},
        player.wall.element,
        player.controls,
        track.element,
        marks,
        problem,
        h("ul.keys", {}, KEYS.map(([key, text]) => h("li", {}, h("kbd", {}, key), text))),
      ),
      h(
        "div.stack",
        {},
        card("Action", picker.element),
        card(["Labels", total], spans.element, none),
        h("p.row", {}, download("recording.avro", ".avro", "Download recording"), download("labels.csv", ".labels.csv", "Download labels")),
      ),
    ),
  ];
}

/** Returns a function that fetches the silhouettes around a time, and tells whether that time's have come. */
function chunkLoader(name, origin, wall) {
  const arrived = new Set();
  let busy = false;
  return (seconds) => {
    const here = Math.floor(seconds / CHUNK_S);
    const missing = [here, here + 1, here - 1].find((chunk) => chunk >= 0 && !arrived.has(chunk));
    if (missing !== undefined && !busy) {
      busy = true;
      const from_us = origin + missing * CHUNK_S * SECOND;
      get("silhouettes", { name, from_us, to_us: from_us + CHUNK_S * SECOND }).then(
        ({ views }) => {
          wall.forget(() => from_us, 12 * CHUNK_S * SECOND);
          arrived.forEach((chunk) => Math.abs(chunk - missing) > 10 && arrived.delete(chunk));
          wall.add(views);
          arrived.add(missing);
          busy = false;
        },
        () => setTimeout(() => (busy = false), 1000),
      );
    }
    return arrived.has(here);
  };
}
