// What retraining made better and worse.

import { query } from "./api.js";
import { h, notice, table } from "./dom.js";
import { actionChip, breakable, moment, stopwatch } from "./format.js";

export function comparisonReport({ better, worse, unmet_marks, by_action, unchecked_actions }) {
  const actions = Object.keys({ ...by_action.running, ...by_action.new }).sort();
  const row = (action) => {
    const [before, now] = [by_action.running, by_action.new].map((figures) => figures[action] ?? {});
    const shift = (key, sign) => {
      const [from, to] = [before[key] ?? 0, now[key] ?? 0];
      return h("td.shift", { "data-tone": from === to ? "idle" : (to - from) * sign > 0 ? "good" : "bad" }, `${from} → ${to}`);
    };
    return h("tr", {}, h("td", {}, actionChip(action)), h("td", {}, now.labels ?? 0), shift("found", 1), shift("false", -1));
  };
  const mistake = (each) => [`${each.kind} `, actionChip(each.action), " ", place(each)];
  const unmet = (each) => [actionChip(each.reported ?? each.action), " ", place(each)];
  return [
    group("Worse: new mistakes", "bad", worse.map(mistake)) || notice("good", "Nothing that is labelled got worse."),
    group("Better: mistakes that are gone", "good", better.map(mistake)),
    group("Marks that it still disagrees with; mark more like them", "warn", unmet_marks.map(unmet)),
    actions.length > 0 && table(["Action", "Labels", "Found", "False"], h("tbody", {}, actions.map(row))),
    h(
      "p.hint",
      {},
      "It was trained on all that was compared, which flatters it.",
      unchecked_actions.length > 0 && ` Nothing is labelled ${unchecked_actions.join(", ")}, so misses of those would not show.`,
    ),
  ];
}

const group = (title, tone, lines) =>
  lines.length > 0 && h("div.changes", { "data-tone": tone }, h("b", {}, `${title} (${lines.length})`), h("ul", {}, lines.map((line) => h("li", {}, line))));

function place({ zone, time_us, input, start_s }) {
  if (zone) return h("span.hint", {}, `in ${zone}, at the mark of ${moment(time_us)}`);
  return h("a", { href: `#label${query({ recording: input })}` }, "in ", breakable(input), ` at ${stopwatch(start_s)}`);
}
