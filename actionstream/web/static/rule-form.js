// Adding or changing a rule. Only the settings that the user changes are written, so the file keeps the rest.

import { get } from "./api.js";
import { field, fill, h, offer } from "./dom.js";
import { durationField, sheetForm, tick, tickList } from "./form.js";
import { span } from "./format.js";

// By the setting that makes a rule of that kind: its title, what the setting holds, its usual value, and that of `for_s`.
const TRIGGERS = {
  actions: ["An action is seen", "actions", ["fall"]],
  on_floor_for_s: ["Somebody is on the floor", "seconds", 60],
  fallen_for_s: ["Somebody fell and has not got up", "seconds", 30],
  leaves: ["Somebody leaves an area", "areas"],
  enters: ["Somebody enters an area", "areas"],
  away_from: ["Somebody stays away from an area", "areas", undefined, 1200],
  people_above: ["There are more people than", "count", 2, null],
  people_below: ["There are fewer people than", "count", 1, null],
  posture: ["Somebody has a posture", "postures", ["lying"], null],
  inside: ["Somebody is in an area", "areas", undefined, null],
  outside: ["Somebody is outside an area", "areas", undefined, null],
  still_for_s: ["Nothing moves", "seconds", 7200],
  blind_for_s: ["No camera of the zone can see", "seconds", 60],
  offline_for_s: ["A camera is offline", "seconds", 30],
};
const SEVERITIES = [["critical", "Critical"], ["warning", "Warning"], ["info", "Information"]];
const DESCRIBED = ["for_s", "zones", "hours", "timezone", "severity", "repeat_s", "notify", "alone"];

const listOf = (value) => [value ?? []].flat().map(String);
const triggerOf = (values) => Object.keys(TRIGGERS).find((key) => key in values);
const howLong = (seconds) => (seconds === 60 ? "1 min" : seconds % 60 ? `${seconds} s` : span(seconds, 0));

export function describeRule(values) {
  const key = triggerOf(values);
  if (!key) return "See the file.";
  const [title, holds] = TRIGGERS[key], names = (name) => listOf(values[name]).join(", ");
  const others = Object.keys(values).filter((name) => name !== key && !DESCRIBED.includes(name));
  return [
    holds === "seconds" ? `${title} for ${howLong(values[key])}` : `${title}${holds === "count" ? "" : ":"} ${names(key)}`,
    values.for_s && `for ${howLong(values.for_s)}`,
    values.alone && "while alone",
    values.zones && `in ${names("zones")}`,
    values.hours && names("hours"),
    values.repeat_s && `repeats every ${howLong(values.repeat_s)}`,
    values.notify && `to ${names("notify")}`,
    others.length > 0 && `with ${others.join(", ")}`,
  ].filter(Boolean).join(" · ");
}

export function ruleForm({ item, setup, zones, save, close }) {
  const old = item?.values ?? {};
  const name = h("input", { required: true, maxlength: 64, value: item?.name, disabled: Boolean(item), placeholder: "such as out-of-bed", autocapitalize: "off" });
  const trigger = h("select", { onchange: showTrigger, disabled: Boolean(item) });
  const [severity, own] = [h("select"), h("div.stack")];
  const where = tickList("Only in these zones", zones, listOf(old.zones));
  const notify = tickList("Only to these channels", setup.rules.channels.map((channel) => channel.name), listOf(old.notify));
  const hours = h("input", { value: listOf(old.hours).join(", "), placeholder: "all day, or such as 22:00-06:00" });
  const repeat = durationField("Repeat until acknowledged, every", old.repeat_s, false);
  const alone = h("input", { type: "checkbox", checked: Boolean(old.alone) });
  let ownValues, actions = [];

  function showTrigger() {
    const key = trigger.value, [, holds, usual, lasting] = TRIGGERS[key];
    const areas = [...new Set((setup.site?.cameras ?? []).flatMap((camera) => Object.keys(camera.areas)))];
    const main = valueField(holds, old[key] ?? usual, { actions, areas, postures: ["standing", "sitting", "lying"] }[holds]);
    const length = lasting !== undefined && durationField("For at least", item ? old.for_s : lasting, lasting !== null);
    fill(own, main.element, length && length.element);
    ownValues = () => ({ [key]: main.value(), ...(length && { for_s: length.seconds() }) });
  }

  function read() {
    const some = (list) => (list.length ? list : null);
    const spans = hours.value.split(/[,;]/).map((text) => text.trim()).filter(Boolean);
    return {
      ...ownValues(),
      zones: some(where.values()),
      hours: spans.length === 1 ? spans[0] : some(spans),
      alone: alone.checked || null,
      severity: severity.value,
      repeat_s: repeat.seconds(),
      notify: some(notify.values()),
    };
  }

  function submit() {
    const differs = ([key, value]) => listOf(value).sort().join() !== listOf(old[key] ?? (key === "severity" && item ? "warning" : null)).sort().join();
    const values = Object.fromEntries(Object.entries(read()).filter(differs));
    if (values.hours && !old.timezone && !setup.rules.timezone) values.timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    return save(name.value, values);
  }

  offer(trigger, Object.entries(TRIGGERS).map(([key, [title]]) => [key, title]), triggerOf(old));
  offer(severity, SEVERITIES, old.severity ?? "warning");
  showTrigger();
  get("actions").then((answer) => ((actions = answer.actions), trigger.value === "actions" && showTrigger()), () => {});
  const fields = [
    field("Name", name),
    field("Alert when", trigger),
    own,
    where.element,
    h("div.pair", {}, field("Hours", hours), field("Severity", severity)),
    tick("Only while the person is alone", alone),
    repeat.element,
    notify.element,
  ];
  return sheetForm(item ? "Change a rule" : "Add a rule", fields, submit, close);
}

function valueField(holds, value, choices) {
  if (holds === "seconds") {
    const { element, seconds } = durationField("For at least", value);
    return { element, value: seconds };
  }
  if (holds === "count") {
    const input = h("input", { type: "number", min: 0, max: 8, required: true, value });
    return { element: field("People", input), value: () => input.valueAsNumber };
  }
  const { element, values } = tickList(`Which ${holds}`, choices, listOf(value));
  const none = "No camera has an area yet. Edit a camera to draw one.";
  return {
    element: element.hidden ? h("p.hint", {}, none) : element,
    value() {
      if (!values().length) throw new Error(element.hidden ? none : `Tick at least one of the ${holds}.`);
      return values();
    },
  };
}
