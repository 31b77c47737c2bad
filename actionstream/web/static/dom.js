// Building the page. Text only ever becomes text nodes, so no name can turn into markup.

function build(element, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** h("a.row.wide", {href}, "text", child) */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...properties }, children);
}

export const svg = (tag, properties, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const shown = new WeakMap();

const FOCUSABLE = ":is(a[href], button, input, select, summary, [tabindex='0']):not(:disabled)";
const identity = (control) => `${control.tagName} ${control.ariaLabel ?? control.textContent}`;

/** If `update` removes or moves the control that has the focus, the one that took its place gets it. */
export function keepingFocus(element, update) {
  const focused = document.activeElement;
  if (!element.contains(focused)) return update();
  const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(focused);
  update();
  if (document.activeElement === focused) return;
  const now = [...element.querySelectorAll(FOCUSABLE)].filter((control) => control.checkVisibility());
  const alike = now.filter((control) => identity(control) === identity(focused));
  const next = focused.isConnected ? focused : alike.length === 1 ? alike[0] : now[Math.min(place, now.length - 1)];
  if (!next) element.parentElement.tabIndex = -1; // so that Tab goes on from here
  (next ?? element.parentElement).focus({ preventScroll: true });
}

/** Rebuilds only when `data` has changed, which leaves selected text alone. */
export function show(element, data, make) {
  const key = JSON.stringify(data);
  if (shown.get(element) !== key) keepingFocus(element, () => fill(element, make(data)));
  shown.set(element, key);
}

/** Keeps one child for each item, so that a list can change while somebody tabs through it. */
export function showEach(parent, items, keyOf, make, content) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const children = items.map((item) => {
    const key = keyOf(item);
    const child = old.get(key) ?? make(item);
    old.delete(key);
    child.dataset.key = key;
    show(child, item, (data) => content(data, child));
    return child;
  });
  keepingFocus(parent, () => {
    old.forEach((child) => child.remove());
    children.forEach((child, at) => parent.children[at] === child || parent.insertBefore(child, parent.children[at]));
  });
}

/** Shows `second` in place of `first`, or the reverse. The focus goes along. */
export function swap(first, second, showSecond) {
  const [coming, going] = showSecond ? [second, first] : [first, second];
  const hadFocus = going.contains(document.activeElement);
  [coming.hidden, going.hidden] = [false, true];
  if (hadFocus) [...coming.querySelectorAll("button")].at(-1)?.focus({ preventScroll: true });
}

/** `choices` are [value, text]. The choice that was made stays, even if it is no longer offered. */
export function offer(select, choices, chosen = select.value) {
  const all = !chosen || choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  show(select, all, () => all.map(([value, text]) => h("option", { value }, text)));
  if (chosen && select.value !== chosen) select.value = chosen;
}

export const named = (names) => names.map((name) => [name, name]);
export const field = (text, control) => h("label", {}, h("span", {}, text), control);
export const badge = (text, tone) => h("span.badge", { "data-tone": tone }, text);
export const state = (text, tone) => h("span.state", { "data-tone": tone }, text);
export const card = (title, ...body) => h("section.card", {}, h("h2", {}, title), body);

/** The server's messages are written to follow "error: ". */
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/(?<![.?])$/, ".");

/** Messages put commands between backticks. */
const prose = (text) => sentence(text).split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

export const notice = (tone, text, ...buttons) =>
  h("div.notice", { "data-tone": tone }, h("p", {}, prose(text)), buttons);

export const emptyState = (title, text, ...more) =>
  h("div.empty", {}, h("h2", {}, title), h("p", {}, prose(text)), more);

export const table = (headings, body) =>
  h("table", {}, h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)))), body);

/** Runs `work`, and shows in `place` why it failed. */
export async function attempt(place, work) {
  fill(place);
  try {
    await work();
  } catch (error) {
    fill(place, notice("bad", error.message));
  }
}

/** Like `attempt`, and `button` takes no second press meanwhile. It stays enabled, or it would lose the focus. */
export async function busy(button, place, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  await attempt(place, work);
  button.ariaDisabled = null;
}

const DOUBLE_TAP_MS = 400;
let lastTap = -Infinity;

/** For a button in a list that closes up: the second half of a double click would hit the next row's. */
export const once = (act) => (event) => {
  const doubleTap = event.pointerType === "touch" && event.timeStamp - lastTap < DOUBLE_TAP_MS;
  lastTap = event.timeStamp;
  if (event.detail < 2 && !doubleTap) act(event);
};

/** A modal dialog, which is a sheet on a phone. `content` is given a signal that aborts when it closes. */
export function openSheet(label, signal, content) {
  const [dialog, closing] = [h("dialog", { "aria-label": label }), new AbortController()];
  const close = () => {
    dialog.close();
    dialog.remove();
    closing.abort();
  };
  dialog.addEventListener("close", close);
  dialog.addEventListener("mousedown", (event) => event.target === dialog && !dialog.querySelector("form") && close());
  signal.addEventListener("abort", close, { signal: closing.signal });
  document.body.append(fill(dialog, h("div.stack", {}, content(closing.signal, close))));
  dialog.showModal();
  return closing.signal;
}

export function eachFrame(signal, draw) {
  let last = performance.now();
  requestAnimationFrame(function next(now) {
    if (signal.aborted) return;
    draw(Math.max(now - last, 0) * 1000);
    last = now;
    requestAnimationFrame(next);
  });
}

/** Single-key shortcuts, which leave typing and the browser's own shortcuts alone. */
export function shortcuts(signal, actions) {
  const onKey = (event) => {
    const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key?.toLowerCase();
    const taken = event.target.closest("input:not([type=range]), select") || event.altKey;
    const pressing = key === " " && event.target.closest("button:not(.plain), summary");
    if (taken || pressing || !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    actions[key](event);
  };
  document.addEventListener("keydown", onKey, { signal });
}
