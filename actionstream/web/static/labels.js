// A recording's labels. Each change is kept in the browser until the server has confirmed it.

import { change, sleep } from "./api.js";
import { recall, remember } from "./memory.js";

const RETRY_MS = 2000;
export const SHORTEST_S = 0.1;
const MOST_STEPS = 200; // that can be undone
const MOST_HISTORIES = 10; // recordings whose steps are kept
const opened = new Map();
const draftKey = (name) => `actionstream-labels:${name}`;

export const hasDraft = (name) => localStorage.getItem(draftKey(name)) !== null;

const spanKey = ({ start_s, end_s, action, facing_deg, subject }) => JSON.stringify([start_s, end_s, action, facing_deg ?? null, subject ?? null]);
const without = (labels, others) => {
  const keys = new Set(others.map(spanKey));
  return labels.filter((label) => !keys.has(spanKey(label)));
};
const overlap = (one, other) => one.start_s < other.end_s && other.start_s < one.end_s;
const onePerson = (one, other) => one.subject == null || other.subject == null || one.subject === other.subject;

function checkLength({ start_s, end_s }) {
  if (!(end_s - start_s >= SHORTEST_S - 1e-6)) throw new Error("A span must end at least 0.1 s after it starts.");
}

/** Saving goes on after the view is left, so coming back finds the same object. */
export function openLabels(name, file) {
  if (!opened.get(name)?.unsaved) opened.set(name, new Labels(name, file));
  return opened.get(name);
}

class Labels {
  status = "saved"; // or saving, failed, conflict
  problem = "";
  onChange = () => {};
  #name;
  #version;
  #past; // each step is the spans that it removed and those that it added
  #future = [];
  #sending = false;

  constructor(name, file) {
    const draft = JSON.parse(localStorage.getItem(draftKey(name)));
    this.#name = name;
    ({ labels: this.all, version: this.#version } = draft ?? file);
    const history = recall("label-histories", []).find((each) => each.name === name);
    const fits = history && history.labels.length === this.all.length && !without(history.labels, this.all).length;
    this.#past = fits ? history.past : []; // or the file was changed elsewhere since
    if (draft) this.#save();
  }

  get unsaved() {
    return this.status !== "saved";
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** It takes over whatever time it shares with others. Returns those. */
  add(label) {
    checkLength(label);
    const covered = this.all.filter((other) => overlap(other, label));
    const parts = covered.flatMap((other) => [{ ...other, end_s: label.start_s }, { ...other, start_s: label.end_s }]);
    this.#set([...without(this.all, covered), ...parts.filter((part) => part.end_s - part.start_s >= SHORTEST_S), label]);
    return covered;
  }

  /** Changes one span and no other, so a slip of the finger cannot cost any. */
  edit(label, changes) {
    const edited = { ...label, ...changes };
    checkLength(edited);
    const hit = this.#neighbours(label).find((other) => overlap(other, edited));
    if (hit) throw new Error(`That would overlap ${hit.action} from ${hit.start_s} to ${hit.end_s} s. Shorten or remove that span first.`);
    this.#set([...without(this.all, [label]), edited]);
  }

  /** The least and the greatest time that `start_s` or `end_s` of a span can take. */
  reach(label, key, length) {
    const others = this.#neighbours(label);
    if (key === "start_s") {
      return [Math.max(0, ...others.map(({ end_s }) => end_s).filter((time) => time <= label.start_s)), label.end_s - SHORTEST_S];
    }
    return [label.start_s + SHORTEST_S, Math.min(length, ...others.map(({ start_s }) => start_s).filter((time) => time >= label.end_s))];
  }

  /** Those that it must not come to overlap. A file may have overlaps of its own. */
  #neighbours(label) {
    return this.all.filter((other) => onePerson(other, label) && !overlap(other, label));
  }

  remove(label) {
    this.#set(without(this.all, [label]));
  }

  undo() {
    if (!this.canUndo) return;
    this.#future.push(this.#revert(this.#past.pop()));
    this.#save();
  }

  redo() {
    if (!this.canRedo) return;
    this.#past.push(this.#revert(this.#future.pop()));
    this.#save();
  }

  /** Returns the step that reverts this in turn. */
  #revert({ removed, added }) {
    return this.#replace([...without(this.all, added), ...removed]);
  }

  #replace(labels) {
    const step = { removed: without(this.all, labels), added: without(labels, this.all) };
    this.all = labels.toSorted((a, b) => a.start_s - b.start_s);
    return step;
  }

  /** Settles a conflict with the file as it is now. The side that loses can be brought back with undo. */
  settle(file, keepMine) {
    const mine = this.all;
    [this.#version, this.status] = [file.version, "saving"];
    if (keepMine) this.#past.push(this.#replace(file.labels));
    this.#set(keepMine ? mine : file.labels);
  }

  #set(labels) {
    const step = this.#replace(labels);
    if (step.removed.length || step.added.length) [this.#past, this.#future] = [[...this.#past, step].slice(-MOST_STEPS), []];
    this.#save();
  }

  #draft() {
    return JSON.stringify({ labels: this.all, version: this.#version });
  }

  async #save() {
    localStorage.setItem(draftKey(this.#name), this.#draft());
    const others = recall("label-histories", []).filter(({ name }) => name !== this.#name);
    remember("label-histories", [{ name: this.#name, labels: this.all, past: this.#past }, ...others].slice(0, MOST_HISTORIES));
    if (this.status === "saved") this.status = "saving";
    this.onChange();
    if (this.#sending || this.status === "conflict") return;
    this.#sending = true;
    const sent = this.all;
    try {
      const { version } = await change("PUT", "labels", { name: this.#name, labels: sent, version: this.#version });
      // Another tab may have put its own draft there since.
      if (localStorage.getItem(draftKey(this.#name)) === this.#draft()) localStorage.removeItem(draftKey(this.#name));
      [this.#version, this.status] = [version, "saved"];
    } catch (error) {
      [this.problem, this.status] = [error.message, error.status === 409 ? "conflict" : "failed"];
      if (this.status === "failed") {
        this.onChange();
        await sleep(RETRY_MS);
      }
    }
    this.#sending = false;
    if (opened.get(this.#name) !== this) return;
    if (this.status === "failed" || sent !== this.all) this.#save();
    else this.onChange();
  }
}
