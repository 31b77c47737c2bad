// The label editor's actions. Each keeps its key, in every recording, until the user gives it another.

import { field, fill, h, notice, offer, showEach } from "./dom.js";
import { actionChip } from "./format.js";
import { recall, remember } from "./memory.js";

const DIGITS = [..."123456789"];

/** `used` are the actions that have labels, and `known` those to suggest. */
export function actionPicker(used, known, onChoose) {
  const keys = recall("action-keys", DIGITS.map(() => null));
  const actions = new Set(keys.filter(Boolean));
  let chosen = used[0] ?? [...actions][0];

  const [choices, problem] = [h("div.choices"), h("div", { role: "alert" })];
  const name = h("input", { placeholder: "New action, such as wave", "aria-label": "New action", maxlength: 64, list: "known" });
  const key = h("select", { onchange: moveKey });
  const keyField = field("Key of the chosen action", key);

  function include(action) {
    if (!actions.has(action) && keys.includes(null)) keys[keys.indexOf(null)] = action;
    actions.add(action);
  }

  function moveKey() {
    const [from, to] = [keys.indexOf(chosen), key.value - 1];
    if (from >= 0) keys[from] = keys[to] ?? null;
    if (to >= 0) keys[to] = chosen;
    choose(chosen);
  }

  function add(event) {
    event.preventDefault();
    const text = name.value.normalize().replace(/\s+/g, " ").replace(/\p{Cc}/gu, "").trim().toLowerCase();
    fill(problem, /^[=+@-]/.test(text) && notice("bad", "An action's name cannot start with = + - or @."));
    if (!text || problem.children.length) return;
    include(text);
    name.value = "";
    choose(text);
  }

  function choose(action) {
    chosen = action ?? chosen;
    showChoices();
    onChoose();
  }

  function showChoices() {
    remember("action-keys", keys);
    const items = [...actions].map((text) => ({ text, digit: keys.indexOf(text) + 1, current: text === chosen }));
    items.sort((a, b) => (a.digit || Infinity) - (b.digit || Infinity) || 0);
    showEach(choices, items, ({ text }) => text, ({ text }) => h("button", { onclick: () => choose(text) }), (item, button) => {
      button.ariaPressed = item.current;
      return [actionChip(item.text), item.digit > 0 && h("kbd", {}, item.digit)];
    });
    keyField.hidden = !chosen;
    offer(key, [["0", "None"], ...DIGITS.map((digit) => [digit, [digit, keys[digit - 1]].filter(Boolean).join(": ")])], `${keys.indexOf(chosen) + 1}`);
  }

  used.forEach(include);
  showChoices();
  keyField.classList.add("key-choice");
  const suggestions = h("datalist", { id: "known" }, known.map((value) => h("option", { value })));
  return {
    element: h("div.stack", {}, choices, h("form.row", { onsubmit: add }, name, suggestions, h("button", {}, "Add")), problem, keyField),
    chosen: () => chosen,
    all: () => [...actions],
    press: (digit) => choose(keys[digit - 1]),
  };
}
