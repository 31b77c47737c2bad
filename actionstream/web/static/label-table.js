// The label editor's table. An edit here changes one span and no other.

import { fill, h, keepingFocus, named, notice, offer, once, table } from "./dom.js";
import { parseSeconds, stopwatch } from "./format.js";

export function labelTable(labels, length, seek) {
  const [rows, problem] = [h("tbody", { onkeydown: undoKeys }), h("div", { role: "alert" })];
  const list = table(["Action", "Start, s", "End, s", ""], rows);

  /** The browser's own undo would change the text of whichever field was edited last, and that would then be saved. */
  function undoKeys(event) {
    const key = event.key.toLowerCase(), field = event.target;
    const undoing = (event.ctrlKey || event.metaKey) && ["z", "y"].includes(key);
    if (!undoing && key !== "escape") return;
    event.preventDefault();
    event.stopPropagation();
    if (field.matches("input") && field.value !== field.defaultValue) showValue(field, field.defaultValue);
    else if (undoing) key === "y" || event.shiftKey ? labels.redo() : labels.undo();
    fill(problem);
  }

  function showValue(input, value) {
    input.value = input.defaultValue = value;
    input.ariaInvalid = null;
  }

  function typedTime(text) {
    const seconds = parseSeconds(text);
    if (Number.isNaN(seconds)) throw new Error(`"${text}" is no time. Write seconds, such as 4.5, or minutes and seconds, such as 1:05.`);
    if (seconds > length + 0.01) throw new Error(`The recording ends at ${length} s (${stopwatch(length, 1)}), before ${seconds} s.`);
    return Number(seconds.toFixed(3));
  }

  /** Rows stay and only their values change, so that editing one keeps the focus. */
  function makeRow(at) {
    const edit = (control, changes) => {
      try {
        labels.edit(labels.all[at], changes());
        fill(problem);
      } catch (error) {
        control.ariaInvalid = "true";
        fill(problem, notice("bad", `${error.message} Nothing was changed.`));
      }
    };
    const time = (key, text) => {
      const input = h("input", { inputmode: "decimal", autocomplete: "off", "aria-label": text });
      input.addEventListener("focus", () => seek(labels.all[at][key]));
      input.addEventListener("beforeinput", (event) => event.inputType.startsWith("history") && event.preventDefault());
      input.addEventListener("change", () => {
        if (input.value === input.defaultValue) return showValue(input, input.value);
        input.ariaInvalid = null;
        edit(input, () => ({ [key]: typedTime(input.value) }));
        if (!input.ariaInvalid) showValue(input, labels.all[at][key]);
      });
      return input;
    };
    const select = h("select", { "aria-label": "Action", onchange: () => edit(select, () => ({ action: select.value })) });
    const remove = h("button.link", { onclick: once(() => labels.remove(labels.all[at])) }, "Remove");
    return h("tr", {}, [select, time("start_s", "Start"), time("end_s", "End"), remove].map((part) => h("td", {}, part)));
  }

  function update(actions) {
    keepingFocus(list, () => {
      while (rows.children.length > labels.all.length) rows.lastChild.remove();
    });
    labels.all.forEach((label, at) => {
      const row = rows.children[at] ?? rows.appendChild(makeRow(at));
      const [select, start, end] = row.querySelectorAll("select, input");
      offer(select, named(actions), label.action);
      for (const [input, seconds] of [[start, label.start_s], [end, label.end_s]]) {
        if (input.defaultValue !== `${seconds}`) showValue(input, seconds); // otherwise somebody may be typing there
      }
    });
    list.hidden = !labels.all.length;
  }

  return { element: h("div.stack", {}, h("div.spans", {}, list), problem), update };
}
