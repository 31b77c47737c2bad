// What this browser remembers across a reload.

const key = (name) => `actionstream-${name}`;

export const recall = (name, otherwise) => JSON.parse(localStorage.getItem(key(name))) ?? otherwise;
export const remember = (name, value) => localStorage.setItem(key(name), JSON.stringify(value));

/** Gives a field its last value, and keeps each new one. */
export function remembered(name, control) {
  control.value = recall(name, control.value);
  control.addEventListener("input", () => remember(name, control.value));
  return control;
}
