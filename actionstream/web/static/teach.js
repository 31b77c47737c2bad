// Teach: record a zone, choose labelled recordings, train, and publish.

import { change, get, query, repeat } from "./api.js";
import { attempt, badge, card, field, fill, h, named, notice, offer, once, show, showEach, swap } from "./dom.js";
import { breakable, moment, size, stopwatch } from "./format.js";
import { hasDraft } from "./labels.js";
import { liveWall } from "./live-wall.js";
import { recall, remember, remembered } from "./memory.js";
import { modelList } from "./models.js";
import { exampleChips, trainStep } from "./training.js";

const labelLink = (name) => `#label${query({ recording: name })}`;
const step = (number, title) => [h("span.step", {}, number), title];

export function teachView({ signal, watchOverview }) {
  const [recorder, recordings, trainer, deleted] = [recordStep(signal, refresh), labelStep(refresh), trainStep(refresh), deletedList(refreshAll)];
  const models = modelList(signal, trainer.offerModels);
  let trained, asked = 0;

  async function refresh() {
    const turn = ++asked, status = await get("teaching");
    if (turn !== asked) return;
    const unticked = recall("unticked", []);
    status.recordings.forEach((each) => Object.assign(each, { draft: hasDraft(each.name), ticked: !unticked.includes(each.name) }));
    [recorder, recordings, trainer, deleted].forEach((part) => part.update(status));
    if (trained !== status.training.model) models.refresh();
    trained = status.training.model;
  }

  function refreshAll() {
    return Promise.all([refresh(), models.refresh()]);
  }

  repeat(signal, 500, refresh);
  watchOverview((overview) => {
    recorder.offerZones(overview.zones.filter((zone) => zone.state !== "finished").map((zone) => zone.name));
    models.showRunning(overview);
  });
  return h(
    "div.page",
    {},
    h("div.heading", {}, h("h1", {}, "Teach"), h("span.hint", {}, "Five examples of an action are enough to start.")),
    h(
      "div.columns.even",
      {},
      h("div.stack", {}, card(step(1, "Record"), recorder.parts), card(step(2, "Label"), recordings.parts)),
      h("div.stack", {}, card(step(3, "Train"), trainer.parts), card(step(4, "Publish"), models.parts)),
    ),
    deleted.parts,
  );
}

function recordStep(signal, refresh) {
  const zone = h("select", { required: true });
  const person = remembered("person", h("input", { required: true, maxlength: 30, placeholder: "Name or number" }));
  const start = h("button.primary", { disabled: true }, "Start recording");
  const [clock, picture, problem, failure] = [h("span.state", { "data-tone": "bad" }), h("div"), h("div"), h("div")];
  const hint = h("p.hint");
  let previewing = null;
  signal.addEventListener("abort", () => previewing?.abort());

  const onsubmit = (event) => {
    event.preventDefault();
    attempt(problem, () => change("POST", "capture", { zone: zone.value, person: person.value }).then(refresh));
  };
  const stop = () =>
    attempt(problem, async () => {
      const { name } = await change("DELETE", "capture");
      if (name) location.hash = labelLink(name);
    });
  const form = h("form.row", { onsubmit }, field("Zone", zone), field("Person", person), start);
  const running = h("div.stack", { hidden: true }, picture, h("div.row.apart", {}, clock, h("button.primary", { onclick: stop }, "Stop and label")));

  return {
    parts: h("div.stack", {}, form, running, hint, problem, failure),
    offerZones(names) {
      offer(zone, named(names));
      start.disabled = zone.disabled = !names.length;
      hint.textContent = names.length
        ? "Do each action five times or more, facing different ways, and move about as usual in between."
        : "No camera is reporting, so there is nothing to record yet.";
    },
    update({ capture, capture_problem }) {
      swap(form, running, Boolean(capture));
      clock.textContent = capture ? `Recording ${capture.zone} · ${stopwatch(capture.seconds)}` : "";
      show(failure, capture_problem, (text) => text && notice("bad", text));
      show(picture, capture?.zone ?? null, (name) => {
        previewing?.abort();
        previewing = new AbortController();
        return name && !signal.aborted && liveWall(name, previewing.signal).element;
      });
    },
  };
}

function labelStep(refresh) {
  const [list, none, failure] = [h("ul.list"), h("div"), h("div")];

  const remove = (name) =>
    attempt(failure, async () => {
      await change("DELETE", "recording", { name });
      await refresh();
      fill(failure, notice("good", `Deleted \`${name}\`. It can be restored under Deleted.`));
    });

  function row({ name, bytes, modified_us, examples, problem, draft, ticked }) {
    const labelled = Object.keys(examples).length > 0;
    const onchange = ({ target }) => {
      remember("unticked", [...recall("unticked", []).filter((other) => other !== name), ...(target.checked ? [] : [name])]);
      attempt(failure, refresh);
    };
    const tick = { type: "checkbox", checked: labelled && ticked, disabled: !labelled, onchange };
    return [
      h("input", { ...tick, "aria-label": `Train on ${name}`, title: "Train on this recording" }),
      h(
        "div.grow",
        {},
        h("b", {}, breakable(name)),
        h("p.hint", {}, `${moment(modified_us)} · ${size(bytes)}`),
        h("p.chips", {}, exampleChips(examples), !labelled && !problem && badge("no labels yet"), draft && badge("labels not saved yet", "warn")),
        problem && notice("bad", problem),
      ),
      h("div.row", {}, h("a.button", { href: labelLink(name) }, "Label"), h("button.link", { onclick: once(() => remove(name)) }, "Delete")),
    ];
  }

  return {
    parts: [list, none, failure],
    update({ recordings, folder }) {
      showEach(list, recordings, ({ name }) => name, () => h("li"), row);
      show(none, [recordings.length > 0, folder], ([any]) =>
        h("p.hint", {}, any ? "The files are in " : "No recordings yet. Make one above, or copy your own into ", h("code", {}, folder), "."),
      );
    },
  };
}

function deletedList(refresh) {
  const [list, failure] = [h("ul.list"), h("div", { role: "alert" })];
  const parts = card(["Deleted", h("span.hint", {}, "Kept for 30 days")], list, failure);
  const send = (method, id) => attempt(failure, () => change(method, "deleted", { id }).then(refresh));
  const row = ({ id, kind, name, deleted_us }) => [
    h("div.grow", {}, h("b", {}, breakable(name)), h("p.hint", {}, `${kind === "models" ? "Model" : "Recording"}, deleted ${moment(deleted_us)}`)),
    h("button", { onclick: once(() => send("POST", id)) }, "Restore"),
    h("button.link", { onclick: () => confirm(`Delete ${name} for good? This cannot be undone.`) && send("DELETE", id) }, "Delete for good"),
  ];
  parts.hidden = true;
  return {
    parts,
    update({ deleted }) {
      showEach(list, deleted, ({ id }) => id, () => h("li"), row);
      parts.hidden = !deleted.length;
    },
  };
}
