// Which view is open, and the overview that every view is told of each second.

import { NO_ANSWER, poll, sleep } from "./api.js";
import { emptyState, fill } from "./dom.js";
import { showFrame } from "./frame.js";
import { asUnknown, link } from "./health.js";

const VIEWS = new Map([
  ["overview", { tab: "Overview", load: async () => (await import("./overview.js")).overviewView }],
  ["live", { tab: "Live", load: async () => (await import("./live.js")).liveView }],
  ["day", { tab: "Day", load: async () => (await import("./day.js")).dayView }],
  ["review", { tab: "Review", load: async () => (await import("./review.js")).reviewView }],
  ["teach", { tab: "Teach", load: async () => (await import("./teach.js")).teachView }],
  ["label", { tab: "Teach", load: async () => (await import("./labeller.js")).labelView }],
  ["setup", { tab: "Set-up", load: async () => (await import("./setup.js")).setupView }],
  ["camera", { tab: "Set-up", load: async () => (await import("./camera.js")).cameraView }],
]);
const POLL_MS = 1000;
const LOAD_REST_MS = 4000; // the other views load then, so that they open even if the server has gone
const SILENT_MS = 3000; // without an answer for this long, the server counts as gone

let view, leaving = new AbortController(), onOverview = null;
let overview = null, failure = null, answeredAt = Date.now();

async function route() {
  const [name, ...rest] = location.hash.slice(1).split("?");
  view = VIEWS.get(name) ?? VIEWS.get("overview");
  leaving.abort();
  leaving = new AbortController();
  onOverview = null;
  for (const tab of document.querySelectorAll(".top nav a")) {
    tab.ariaCurrent = tab.textContent === view.tab ? "page" : null;
  }
  const page = {
    values: Object.fromEntries(new URLSearchParams(rest.join("?"))),
    signal: leaving.signal,
    watchOverview: (listener) => (onOverview = listener),
  };
  const main = document.getElementById("view"), hadFocus = main.contains(document.activeElement);
  fill(main);
  announce();
  const open = await view.load().catch((error) => () => emptyState("Cannot open this view", `Reload the page. ${error.message}`));
  if (page.signal.aborted) return;
  fill(main, open(page));
  if (hadFocus) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  announce();
}

function announce() {
  const silence = failure ?? (Date.now() - answeredAt > SILENT_MS ? NO_ANSWER : null);
  link.lost = Boolean(silence) || (overview !== null && overview.broker !== "connected");
  showFrame(view.tab, overview, silence);
  if (overview) onOverview?.(link.lost ? { ...overview, zones: overview.zones.map(asUnknown) } : overview);
}

/** It goes on in a hidden tab, for the sound. The server then keeps the pace, because that tab's timers are slowed. */
async function follow() {
  while (true) {
    const wait = document.hidden && overview !== null;
    try {
      [overview, failure] = [await poll("overview", { wait: wait || null }), null];
      answeredAt = Date.now();
    } catch (error) {
      if (error.status === 401) return location.reload();
      failure = error.message;
    }
    queueMicrotask(announce); // a fault in one view must not end this loop
    if (failure || !wait) await sleep(POLL_MS);
  }
}

if (location.search) history.replaceState(null, "", location.pathname + location.hash); // the token is in a cookie now
addEventListener("hashchange", route);
follow();
setInterval(() => Date.now() - answeredAt > SILENT_MS && announce(), 250);
route();
setTimeout(() => VIEWS.forEach(({ load }) => load()), LOAD_REST_MS);
