// The parts of Set-up's forms.

import { busy, h } from "./dom.js";

/** A form in a sheet. `submit` may throw what the user should read. */
export function sheetForm(title, fields, submit, close) {
  const [save, problem] = [h("button.primary", {}, "Save"), h("div", { role: "alert" })];
  const onsubmit = (event) => {
    event.preventDefault();
    busy(save, problem, submit);
  };
  return h("form.stack", { onsubmit }, h("h2", {}, title), fields, problem, h("div.row", {}, save, h("button", { type: "button", onclick: close }, "Cancel")));
}

export const tick = (text, input) => h("label.tick-box", {}, input, text);

/** Tick boxes for `names`, and for whatever else is `chosen`. */
export function tickList(title, names, chosen) {
  const boxes = [...new Set([...names, ...chosen])].map((name) => [name, h("input", { type: "checkbox", checked: chosen.includes(name) })]);
  return {
    element: h("fieldset", { hidden: !boxes.length }, h("legend", {}, title), h("div.chips", {}, boxes.map(([name, box]) => tick(name, box)))),
    values: () => boxes.filter(([, box]) => box.checked).map(([name]) => name),
  };
}

const UNITS = [[1, "seconds"], [60, "minutes"], [3600, "hours"]];

export function durationField(title, seconds, required = true) {
  const [factor] = UNITS.findLast(([each]) => seconds >= each && seconds % each === 0) ?? UNITS[seconds ? 0 : 1];
  const amount = h("input", { inputmode: "decimal", value: seconds == null ? null : seconds / factor, required, "aria-label": title });
  const unit = h("select", { "aria-label": `${title}, unit` }, UNITS.map(([value, text]) => h("option", { value, selected: value === factor }, text)));
  return {
    element: h("div.field", {}, h("span", {}, title), h("div", {}, amount, unit)),
    seconds() {
      const text = amount.value.trim();
      if (text && !/^\d+([.,]\d\d?)?$/.test(text)) throw new Error(`${title}: "${text}" is not a number such as 2 or 1.5.`);
      return text ? Math.round(Number(text.replace(",", ".")) * unit.value * 100) / 100 : null;
    },
  };
}
