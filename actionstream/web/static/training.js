// Teach, third step: train on labelled recordings, or retrain the running model from the marks.

import { change, get } from "./api.js";
import { attempt, field, fill, h, named, notice, offer, show, swap } from "./dom.js";
import { actionChip, counted, meter, percent, stopwatch } from "./format.js";
import { recall, remember, remembered } from "./memory.js";
import { titleOf } from "./models.js";

export const exampleChips = (examples) =>
  Object.entries(examples).sort().map(([action, count]) => h("span", {}, actionChip(action), h("span.hint", {}, ` ×${count}`)));

/** NAME=VALUE, with spaces, commas or semicolons between several. */
function parseOptions(text) {
  const pairs = text.replace(/\s*=\s*/g, "=").split(/[\s;]+|,(?!\d)/).filter((word) => word && word !== "--option");
  const wrong = pairs.find((pair) => !/^[^=]+=[^=]+$/.test(pair));
  if (wrong) throw new Error(`\`${wrong}\` is no option. Write each as NAME=VALUE, such as \`effort=0.3\`.`);
  return Object.fromEntries(pairs.map((pair) => pair.split("=")));
}

export function trainStep(refresh) {
  const method = h("select", { onchange: chooseMethod });
  const knows = h("select");
  offer(knows, [["starter", "With the starter's"], ["own", "These alone"]]);
  remembered("knows", knows);
  const options = remembered("options", h("input", { placeholder: "such as effort=0.3", autocapitalize: "off" }));
  const [start, again] = [h("button.primary", { disabled: true }, "Train"), h("button", { disabled: true }, "Retrain")];
  const base = h("select");
  const [summary, marked, outcome, problem] = [h("div.stack"), h("p.hint"), h("div", { role: "status" }), h("div", { role: "alert" })];
  const [bar, stage, help] = [meter(0), h("span.hint"), h("dl.options")];
  const helpBox = h("details", { ontoggle: showHelp }, h("summary", {}, "The method's options"), help);
  let chosen = [], markedZones = [], models = [];

  function chooseMethod() {
    remember("method", method.value);
    showHelp();
  }

  function showHelp() {
    if (!helpBox.open) return;
    attempt(problem, async () => {
      const line = (each) => [h("dt", {}, h("code", {}, `${each.name}=${each.default}`)), h("dd", {}, [each.meaning, each.values].filter(Boolean).join(": "))];
      fill(help, (await get("options", { name: method.value })).options.map(line));
    });
  }

  const submit = (path, more) => (event) => {
    event.preventDefault();
    attempt(problem, async () => {
      await change("POST", path, { recordings: chosen.map(({ name }) => name), ...more(parseOptions(options.value)) });
      await refresh();
    });
  };
  const train = submit("training", (typed) => {
    const alone = knows.value === "own" && !knows.disabled;
    return { method: method.value, options: alone ? { ...typed, keep_starter: "false" } : typed };
  });
  const retrain = submit("retraining", (typed) => ({ id: base.value, options: typed }));
  const cancel = () => attempt(problem, () => change("DELETE", "training").then(refresh));
  const forms = h(
    "div.stack",
    {},
    summary,
    h("form.row", { onsubmit: train }, field("Actions", knows), field("Method", method), field("Options", options), start),
    helpBox,
    h("div.stack.retrain", {}, h("h3", {}, "Or learn from mistakes"), marked, h("form.row", { onsubmit: retrain }, field("Improve", base), again)),
  );
  const running = h("div.row.progress", { hidden: true }, bar, stage, h("button", { onclick: cancel }, "Cancel"));

  /** Those in use, with that of the marks' zones first. */
  function showBases() {
    const rank = (model) => (model.zones.some((zone) => markedZones.includes(zone)) ? 0 : model.zones.includes("") ? 1 : 2);
    const inUse = models.filter((model) => model.zones.length).sort((a, b) => rank(a) - rank(b));
    const choices = (inUse.length ? inUse : models).map((model) => [model.id, titleOf(model)]);
    offer(base, choices, choices.some(([id]) => id === base.value) ? base.value : "");
  }

  return {
    parts: h("div.stack", {}, forms, running, outcome, problem),
    offerModels(all) {
      models = all;
      showBases();
    },
    update({ recordings, methods, training, marks, marked_zones }) {
      chosen = recordings.filter(({ examples, ticked }) => Object.keys(examples).length && ticked);
      markedZones = marked_zones;
      const examples = Object.create(null);
      for (const [action, count] of chosen.flatMap((recording) => Object.entries(recording.examples))) {
        if (action !== "other") examples[action] = (examples[action] ?? 0) + count;
      }
      const unsaved = recordings.find(({ draft, ticked }) => draft && ticked)?.name;
      show(summary, [chosen.length, examples, unsaved], showSummary);
      show(marked, [marks, chosen.length], showMarks);
      offer(method, named(methods), methods.includes(recall("method")) ? recall("method") : methods[0]);
      knows.disabled = method.value !== "default";
      start.disabled = !chosen.length || Boolean(unsaved);
      again.disabled = !Object.keys(marks).length || Boolean(unsaved) || !models.length;
      swap(forms, running, training.state === "running");
      bar.classList.toggle("waiting", training.share === null);
      bar.style.setProperty("--share", training.share ?? 0);
      stage.textContent = [training.stage, training.share != null && percent(training.share), `· ${stopwatch(training.seconds)}`].filter(Boolean).join(" ");
      show(outcome, [training.problem, training.model, training.job], showOutcome);
    },
  };
}

function showSummary([count, examples, unsaved]) {
  if (unsaved) return notice("warn", `The labels of ${unsaved} are not saved yet. Open it to save them.`);
  if (!count) return h("p.hint", {}, "Label a recording first.");
  return [h("p.hint", {}, `From ${counted(count, "recording")}, with these actions:`), h("p.chips", {}, exampleChips(examples))];
}

function showMarks([marks, recordings]) {
  const kinds = Object.entries(marks).sort().map(([verdict, count]) => `${count} ${verdict}`);
  if (!kinds.length) return ["Mark events as right or wrong in ", h("a", { href: "#review" }, "Review"), " first."];
  return `From the events marked ${kinds.join(", ")}${recordings ? `, and ${counted(recordings, "ticked recording")}` : ""}. The options above apply.`;
}

function showOutcome([why, model, job]) {
  if (why) return notice("bad", why);
  return model && notice("good", `Trained \`${model}\`. See below ${job === "retrain" ? "what got better and worse" : "how it did"}.`);
}
