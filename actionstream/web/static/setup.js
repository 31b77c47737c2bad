// Set-up: the cameras of the site file, and the rules and channels of the rules file.

import { change, get, query, repeat } from "./api.js";
import { channelForm, describeChannel } from "./channel-form.js";
import { attempt, badge, busy, card, emptyState, fill, h, notice, once, openSheet, show, showEach, state } from "./dom.js";
import { breakable, counted } from "./format.js";
import { describeCamera } from "./health.js";
import { describeRule, ruleForm } from "./rule-form.js";

const REFRESH_MS = 3000;
const TONES = { critical: "bad", warning: "warn", info: "idle" };

export function setupView({ signal, watchOverview }) {
  const [cameras, rules, channels] = [section("Cameras", h("a.button", { href: "#camera" }, "Add a camera")), section("Rules", adder("Add a rule", "rules")), section("Channels", adder("Add a channel", "channels"))];
  const nothing = h("div");
  let setup = null, zones = [], asked = 0;

  function adder(text, path) {
    return h("button", { onclick: () => edit(path, null) }, text);
  }

  async function refresh() {
    const turn = ++asked, answer = await get("setup");
    if (turn !== asked) return;
    setup = answer;
    showAll();
  }

  function edit(path, item) {
    const form = path === "rules" ? ruleForm : channelForm;
    openSheet(path === "rules" ? "Rule" : "Channel", signal, (_, close) => {
      const save = async (name, values) => {
        await change("PUT", `setup/${path}`, { name, values, new: !item });
        close();
        await refresh();
      };
      return form({ item, setup, zones: zones.filter((zone) => !zone.replayed).map((zone) => zone.name), save, close });
    });
  }

  const remover = (part, question, path, body) =>
    h("button.link", { onclick: once(() => confirm(question) && attempt(part.outcome, () => change("DELETE", `setup/${path}`, body).then(refresh))) }, "Remove");

  function cameraRow({ zone, name, source, rotate, areas, exclude, condition }) {
    const facts = [source, rotate > 0 && `turned ${rotate}°`, Object.keys(areas).join(", "), exclude.length > 0 && counted(exclude.length, "exclusion")];
    return [
      about([breakable(zone), " / ", breakable(name)], state(...condition), facts.filter(Boolean).join(" · ")),
      h("div.row", {}, h("a.button", { href: `#camera${query({ zone, name })}` }, "Edit"), remover(cameras, `Remove the camera ${zone}/${name}, with its areas?`, "camera", { zone, name })),
    ];
  }

  const ruleRow = (rule) => [
    about(breakable(rule.name), badge(rule.values.severity ?? "warning", TONES[rule.values.severity ?? "warning"]), describeRule(rule.values)),
    h("div.row", {}, h("button", { onclick: () => edit("rules", rule) }, "Edit"), remover(rules, `Remove the rule ${rule.name}? It will raise no more alerts.`, "rules", { name: rule.name })),
  ];

  function channelRow(channel) {
    const { name } = channel;
    const send = async () => {
      const { outcome } = await change("POST", "setup/channel-test", { name });
      fill(channels.outcome, notice("good", outcome));
    };
    const test = h("button", { onclick: () => busy(test, channels.outcome, send) }, "Send a test");
    return [about(breakable(name), null, describeChannel(channel)), h("div.row", {}, test, remover(channels, `Remove the channel ${name}?`, "channels", { name }))];
  }

  function condition({ zone, name }) {
    const found = zones.find((each) => each.name === zone), trouble = found?.troubles.find((camera) => camera.name === name);
    if (!found || found.state === "unknown") return ["not known", "warn"];
    if (!trouble) return found.finished_cameras.includes(name) ? ["its video has ended", "idle"] : ["working", "good"];
    const { text, tone, cause } = describeCamera(trouble);
    return [cause ? `${text}: ${cause}` : text, tone];
  }

  function showAll() {
    if (!setup) return;
    const { site, rules: file } = setup;
    const listed = site?.cameras?.map((camera) => ({ ...camera, condition: condition(camera) }));
    cameras.update(site, listed, ({ zone, name }) => JSON.stringify([zone, name]), cameraRow, "No camera yet.");
    rules.update(file, file?.rules, ({ name }) => name, ruleRow, "No rule, so nothing raises an alert.", file?.warnings);
    channels.update(file?.problem ? null : file, file?.channels, ({ name }) => name, channelRow, "Alerts show on this page, and on standard output.");
    show(nothing, !site && !file, (none) => none && emptyState("Nothing to set up here", "Set-up edits the files of `actionstream run`."));
  }

  repeat(signal, REFRESH_MS, refresh);
  watchOverview((overview) => {
    zones = overview.zones;
    showAll();
  });
  return h("div.page.narrow", {}, h("div.heading", {}, h("h1", {}, "Set-up")), nothing, cameras.element, rules.element, channels.element);
}

const about = (name, beside, text) => h("div.grow", {}, h("p.chips", {}, h("b", {}, name), beside), h("p.hint", {}, text));

function section(title, button) {
  const [list, notes, outcome, place] = [h("ul.list"), h("div.stack"), h("div", { role: "status" }), h("p.hint")];
  const element = card([title, button], h("div.stack", {}, list, notes, outcome, place));
  element.hidden = true;
  function update(file, items, keyOf, row, none, warnings = []) {
    element.hidden = !file;
    if (!file) return;
    button.hidden = Boolean(file.problem);
    showEach(list, items ?? [], keyOf, () => h("li"), row);
    show(notes, [file.problem, items?.length, warnings], () => [
      file.problem ? notice("bad", `Correct the file first: ${file.problem}`) : !items.length && h("p", {}, none),
      warnings.map((text) => notice("warn", text)),
    ]);
    show(place, file.path, (path) => ["Saved in ", h("code", {}, path), "."]);
  }
  return { element, outcome, update };
}
