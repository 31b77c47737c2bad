// Teach, last step: how each model did on data left out, and publishing or rolling back.

import { address, change, get, repeat } from "./api.js";
import { tint } from "./colours.js";
import { comparisonReport } from "./comparison.js";
import { attempt, badge, busy, field, fill, h, named, notice, offer, once, openSheet, show, showEach, table } from "./dom.js";
import { actionChip, breakable, counted, meter, moment, percent } from "./format.js";

const REFRESH_MS = 15_000;
const ALL_ZONES = "";
const MOST_ZONES = 6; // that are named for a model

export const titleOf = (model) => model.name ?? model.id;

/** `onChange` is given the models whenever they have been fetched. */
export function modelList(signal, onChange) {
  const zone = h("select", { onchange: showModels });
  const [list, outcome, problem, running] = [h("ul.list.models"), h("div", { role: "status" }), h("div"), h("div.running")];
  const unfolded = new Map(); // the details that the user has opened or closed
  let models = [], asked = 0, reported;

  const refresh = () =>
    attempt(problem, async () => {
      const turn = ++asked;
      const answer = await get("models");
      if (turn !== asked) return;
      models = answer.models;
      showModels();
      onChange(models);
    });

  const inForce = (name) => models.find((model) => model.zones.includes(name));

  function showModels() {
    const current = inForce(zone.value) ?? inForce(ALL_ZONES);
    const items = models.map((model, at) => {
      const older = current && at > models.indexOf(current) && (model.starter || model.published_us);
      const verb = model === current ? null : older ? "Roll back" : "Publish";
      const compared = models.find(({ id }) => id === model.comparison?.running);
      return { ...model, verb, newest: at === 0, compared: compared ? titleOf(compared) : model.comparison?.running };
    });
    showEach(list, items, ({ id }) => id, () => h("li"), row);
  }

  /** As the workers report it, which is the proof that a model runs. */
  function showRunning({ zones, model_names }) {
    const live = zones.filter((each) => !each.replayed);
    offer(zone, [[ALL_ZONES, "All zones"], ...named(live.map((each) => each.name))]);
    const rows = live.map(({ name, model }) => [name, model ? (model_names[model] ?? model) : "not known"]);
    show(running, rows, () => {
      const cells = ([name, model]) => h("tr", {}, h("td", {}, breakable(name)), h("td", {}, model));
      return rows.length > 0 && table(["Zone", "Runs"], h("tbody", {}, rows.map(cells)));
    });
    const ids = [...new Set(live.map(({ model }) => model))].join();
    if (reported !== undefined && reported !== ids) refresh();
    reported = ids;
  }

  function rename(model) {
    openSheet("Name the model", signal, (_, close) => {
      const [name, failure] = [h("input", { value: model.name, maxlength: 64, autofocus: true }), h("div", { role: "alert" })];
      const onsubmit = (event) => {
        event.preventDefault();
        attempt(failure, () => change("PUT", "model", { id: model.id, name: name.value }).then(close).then(refresh));
      };
      const buttons = h("div.row", {}, h("button.primary", {}, "Save"), h("button", { type: "button", onclick: close }, "Cancel"));
      return h("form.stack", { onsubmit }, field(`Name of model ${model.id}`, name), failure, buttons);
    });
  }

  const remove = (model) =>
    attempt(outcome, async () => {
      await change("DELETE", "model", { id: model.id });
      await refresh();
      fill(outcome, notice("good", `Deleted \`${titleOf(model)}\`. It can be restored under Deleted.`));
    });

  function publish(model, button) {
    const where = zone.value || "all zones without a model of their own";
    const replaced = inForce(zone.value) ?? inForce(ALL_ZONES);
    const lost = new Set((replaced?.actions ?? []).filter((action) => !model.actions.includes(action)));
    const effect = lost.size ? `These will NO LONGER be reported: ${[...lost].join(", ")}.` : `It knows ${model.actions.join(", ")}.`;
    const worse = model.card.compared?.worse ? ` Retraining found ${counted(model.card.compared.worse, "NEW mistake")} in it.` : "";
    if (!confirm(`Switch ${where} to ${titleOf(model)}? ${effect}${worse}`)) return;
    busy(button, outcome, async () => {
      await change("POST", "publish", { id: model.id, zone: zone.value || null });
      await refresh();
      fill(outcome, notice("good", `Published \`${titleOf(model)}\` to ${where}. Workers switch without a restart.`));
    });
  }

  function row(model) {
    const { id, name, method, actions, card, zones, starter, verb, newest, comparison } = model;
    const made = model.trained_us ? `trained ${moment(model.trained_us)}` : `published ${moment(model.published_us)}`;
    const place = (zone) => badge(zone === ALL_ZONES ? "in use" : `in use: ${zone}`, "good");
    const places = zones.length > MOST_ZONES ? badge(`in use in ${zones.length} zones`, "good") : zones.map(place);
    const button = h(verb === "Publish" && newest ? "button.primary" : "button", { onclick: () => publish(model, button) }, verb);
    const changes = comparison && `${comparison.better.length} better, ${comparison.worse.length} worse than ${model.compared}`;
    const figure = changes ?? (card.held_out ? `${percent(card.held_out.accuracy)} right on data left out` : "Details");
    const summary = h("summary", { onclick: () => unfolded.set(id, !details.open) }, figure);
    const body = h("div.stack", {}, comparison && comparisonReport(comparison), report(model));
    const details = h("details", { open: unfolded.get(id) ?? (newest && !starter) }, summary, body);
    const facts = [name && !starter && id, method, counted(actions.length, "action"), starter ? "comes with actionstream" : made];
    return [
      h("div.grow", {}, h("p.chips", {}, h("b", {}, name ? breakable(name) : h("code", {}, id)), places), h("p.hint", {}, facts.filter(Boolean).join(" · "))),
      h(
        "div.row",
        {},
        verb && button,
        !starter && h("button.link", { onclick: () => rename(model) }, "Name"),
        !starter && !zones.length && h("button.link", { onclick: once(() => remove(model)) }, "Delete"),
      ),
      details,
    ];
  }

  offer(zone, [[ALL_ZONES, "All zones"]]);
  repeat(signal, REFRESH_MS, refresh);
  return { parts: h("div.stack", {}, running, field("Publish to", zone), outcome, problem, list), refresh, showRunning };
}

function report({ id, actions, starter, comparison, card: { held_out: left, warnings = [] } }) {
  const score = ([action, { right, total }]) =>
    h("div", {}, h("span", { title: action }, action), meter(right / total, tint(action)), h("span.number", {}, `${right}/${total}`));
  const found = left?.f1_50 == null ? "" : ` Finding them unaided, its segment F1 is ${left.f1_50.toFixed(2)}.`;
  return [
    left && h("div.scores", {}, Object.entries(left.actions).map(score)),
    left && h("p.hint", {}, `Actions named rightly, given their start and end, leaving out ${left.split}.${found}`),
    !left && h("p.chips", {}, actions.map(actionChip)),
    !left && !starter && !comparison && h("p.hint", {}, "No data was left out to test this model."),
    warnings.length > 0 && h("ul.notice", { "data-tone": "warn" }, warnings.map((text) => h("li", {}, text))),
    h("p", {}, h("a", { href: address("model", { id }), download: `${id}.model` }, "Download model")),
  ];
}
