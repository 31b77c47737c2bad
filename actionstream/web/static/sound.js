// The sound of an alert. A browser lets a page make none until somebody has touched it, so the button says when it cannot.

import { recall, remember } from "./memory.js";

const TUNES = { alert: [880, 660, 880, 660], notice: [660], lost: [330, 247] };
const NOTE_S = 0.18;

export class Sound {
  #context = null;
  #muted = recall("muted", false);
  #button;

  constructor(button) {
    this.#button = button;
    button.addEventListener("click", () => {
      remember("muted", (this.#muted = this.#audible));
      this.#start().then(() => this.play("notice"));
    });
    for (const type of ["click", "keydown"]) {
      document.addEventListener(type, (event) => event.target === button || this.#start());
    }
    this.#show();
    setTimeout(() => this.#start(), 3000); // a wall display may be allowed sound from the start
  }

  get #audible() {
    return !this.#muted && this.#context?.state === "running";
  }

  play(tune) {
    if (!this.#audible) return;
    TUNES[tune].forEach((frequency, at) => {
      const [note, volume] = [new OscillatorNode(this.#context, { frequency }), new GainNode(this.#context, { gain: 0 })];
      const start = this.#context.currentTime + at * NOTE_S;
      volume.gain.setValueAtTime(0, start).linearRampToValueAtTime(0.5, start + 0.02).linearRampToValueAtTime(0, start + NOTE_S);
      note.connect(volume).connect(this.#context.destination);
      note.start(start);
      note.stop(start + NOTE_S);
    });
  }

  async #start() {
    this.#context ??= Object.assign(new AudioContext(), { onstatechange: () => this.#show() });
    this.#show();
    await this.#context.resume();
  }

  #show() {
    this.#button.textContent = this.#audible ? "Sound on" : "Sound off";
    this.#button.dataset.tone = this.#audible ? "idle" : "warn";
    this.#button.title = this.#audible ? "Press to turn the sound of alerts off" : "Press to hear alerts";
  }
}
