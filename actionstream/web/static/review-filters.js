// Review's filters, and the query that they stand for.

import { field, h, named, offer } from "./dom.js";
import { isoDay, percent } from "./format.js";

const CONFIDENCES = [["", "Any"], ...[0.5, 0.7, 0.8, 0.9, 0.95].map((least) => [`${least}`, `${percent(least)} or more`])];
const SOURCES = [["", "Live and replays"], ["false", "Live only"], ["true", "Replays only"]];

/** Two fields, because one for both has no value until both are filled in. */
function dateAndTime(title, value = "") {
  const [day = "", minute = ""] = value.split("T");
  const date = h("input", { type: "date", value: day, min: "1970-01-01", max: "9999-12-31", "aria-label": title });
  const time = h("input", { type: "time", value: minute, "aria-label": `${title}, time` });
  time.addEventListener("change", () => time.value && !date.value && (date.value = isoDay(new Date())));
  return {
    element: h("div.field.when", {}, h("span", {}, title), h("div", {}, date, time)),
    get value() {
      return date.value && [date.value, time.value].filter(Boolean).join("T");
    },
    set value(text) {
      date.value = time.value = text;
    },
    /** With `end`, the end of its minute, or of its day if it has no time. */
    micros(end) {
      if (!date.value) return null;
      const moment = new Date(`${date.value}T${time.value || "00:00"}`);
      if (end && !time.value) moment.setDate(moment.getDate() + 1);
      return Math.max(moment.getTime() + (end && time.value ? 60_000 : 0), 0) * 1000;
    },
  };
}

export function reviewFilters(values, onchange) {
  const [from, to] = [dateAndTime("From", values.from), dateAndTime("To", values.to)];
  const [zone, action, confidence, replayed] = [h("select"), h("select"), h("select"), h("select")];
  const inputs = { zone, action, from, to, confidence, replayed };
  const typed = () => Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));
  const offerNames = ({ zones, actions }, chosen = {}) => {
    offer(zone, [["", "All zones"], ...named(zones)], chosen.zone);
    offer(action, [["", "All actions"], ...named(actions)], chosen.action);
  };
  offerNames({ zones: [], actions: [] }, values);
  offer(confidence, CONFIDENCES, values.confidence);
  offer(replayed, SOURCES, values.replayed);
  const fields = [field("Zone", zone), field("Action", action), from.element, to.element, field("Confidence", confidence), field("Source", replayed)];
  const element = h("div.card.filters", { onchange }, fields);
  const unfold = h("button.link.unfold", { onclick: () => (element.classList.add("unfolded"), confidence.focus()) }, "More filters");
  element.classList.toggle("unfolded", Boolean(values.from || values.to || values.confidence || values.replayed));
  element.append(unfold);
  return {
    element,
    typed,
    offerNames,
    selection: () => ({ ...typed(), from: null, to: null, from_us: from.micros(false), to_us: to.micros(true) }),
    clear() {
      Object.values(inputs).forEach((input) => (input.value = ""));
      onchange();
    },
  };
}
