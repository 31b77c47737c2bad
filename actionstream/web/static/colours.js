// The colours of actions and of people.

import { recall, remember } from "./memory.js";

// Each was chosen as far as possible, in Oklab, from those before it. The commonest actions come first.
const PALETTE = [
  "#e11e2d", "#005ae1", "#ffb400", "#008700", "#b469ff", "#00a5b4", "#872da5", "#ff87c3", "#2df078",
  "#b4c3ff", "#2d6978", "#a5964b", "#9678a5", "#785a00", "#00e1e1", "#4bb400", "#5a96ff", "#c3d2a5",
  "#e14bb4", "#f0875a", "#874b69", "#b4c300", "#785ae1", "#5a8769", "#b40078", "#ffb4b4",
];
const STARTER = [
  "fall", "walk", "sit_down", "stand_up", "lie_down", "get_up", "bend", "wave_two", "jog",
  "wave_one", "run", "punch", "kick", "clap", "jump", "jumping_jacks", "throw", "bowl",
];
const PEOPLE = ["#4fe0c4", "#ffb454", "#c792ff", "#6cb2ff", "#ff8ab5", "#c5e853", "#f2f2f2", "#c79a72"];
export const UNKNOWN_PERSON = "#8797a6";

const MOST_TAUGHT = 200;
let taught = recall("coloured-actions", []);

/** An action has the same colour in every view. A taught one takes the next, and none takes that of a fall. */
export function tint(action) {
  if (!STARTER.includes(action) && !taught.includes(action)) {
    remember("coloured-actions", (taught = [...taught.slice(-MOST_TAUGHT), action]));
  }
  const at = STARTER.includes(action) ? STARTER.indexOf(action) : STARTER.length + taught.indexOf(action);
  const round = at >= PALETTE.length; // the colours have run out, so its mark has another shape
  return { "--colour": PALETTE[round ? 1 + ((at - 1) % (PALETTE.length - 1)) : at], "--corner": round ? "50%" : "0.2em" };
}

export const personColour = (index) => PEOPLE[index % PEOPLE.length];
