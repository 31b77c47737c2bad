import { change } from "./api.js";
import { attempt } from "./dom.js";

const form = document.querySelector("form");
form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(document.getElementById("problem"), async () => {
    const typed = form.elements.token.value.trim();
    await change("POST", "session", { token: typed.match(/^https?:\/\/.*\?token=(\w+)/)?.[1] ?? typed });
    location.reload();
  });
});
