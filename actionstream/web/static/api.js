// Talking to the server.

const TIMEOUT_MS = 45_000;
const POLL_TIMEOUT_MS = 8000; // a connection that has died in silence is given up, so that the next one can work
const PROXY_FAULTS = [502, 503, 504];
export const NO_ANSWER = "The page's server does not answer. Is actionstream still running?";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function query(values = {}) {
  const given = Object.entries(values).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const address = (path, values) => `api/${path}${query(values)}`;

async function request(url, options, timeoutMs = TIMEOUT_MS) {
  let response, text;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch {
    throw new Refusal(NO_ANSWER, 0);
  }
  if (PROXY_FAULTS.includes(response.status)) throw new Refusal(NO_ANSWER, 0);
  if (!response.ok) throw new Refusal(text, response.status);
  return JSON.parse(text);
}

export const get = (path, values) => request(address(path, values));

export const poll = (path, values) => request(address(path, values), {}, POLL_TIMEOUT_MS);

export function change(method, path, body = {}, timeoutMs = TIMEOUT_MS) {
  const headers = { "Content-Type": "application/json", "X-Actionstream": "1" };
  return request(address(path), { method, headers, body: JSON.stringify(body) }, timeoutMs);
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs `step` until `signal` aborts. The next waits for the last, so a slow link only gets fewer updates. */
export async function repeat(signal, pauseMs, step) {
  while (!signal.aborted) {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error); // the banner already tells of a lost server
    }
    await sleep(pauseMs);
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
  }
}
