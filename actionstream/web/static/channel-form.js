// Adding a channel. Its address and password are written to the rules file, and never shown again.

import { field, fill, h, offer } from "./dom.js";
import { sheetForm } from "./form.js";

// For each kind: its title, a hint, and its fields with an example each. The first field is required.
const KINDS = {
  apprise: ["Phone, chat or email", "An Apprise address: ntfy, Telegram, Slack, email and many more.", { apprise: ["Address", "ntfys://ntfy.sh/my-topic"] }],
  webhook: ["Webhook", "Each alert is posted there as JSON.", { webhook: ["Address", "https://example.org/hook"], secret: ["Secret, to sign with", null] }],
  mqtt: ["MQTT and Home Assistant", "Home Assistant finds the zones and rules by itself.", { mqtt: ["Address", "mqtt://homeassistant.local"], username: ["User name", ""], password: ["Password", null] }],
  stdout: ["Standard output", "Each alert is printed where actionstream runs.", {}],
};

export const describeChannel = ({ kind, address }) => [KINDS[kind]?.[0] ?? kind, address].filter(Boolean).join(" · ");

export function channelForm({ save, close }) {
  const name = h("input", { required: true, maxlength: 64, placeholder: "such as phones", autocapitalize: "off" });
  const [kind, fields] = [h("select", { onchange: showFields }), h("div.stack")];
  let inputs;

  function showFields() {
    const [, hint, own] = KINDS[kind.value];
    const input = (example, at) => h("input", example === null ? { type: "password", autocomplete: "new-password" } : { placeholder: example, required: !at, autocapitalize: "off", autocomplete: "off", spellcheck: "false" });
    inputs = Object.entries(own).map(([key, [title, example]], at) => [key, title, input(example, at)]);
    fill(fields, h("p.hint", {}, hint), inputs.map(([, title, control]) => field(title, control)));
  }

  function submit() {
    const typed = inputs.map(([key, , control]) => [key, control.value.trim()]).filter(([, text]) => text);
    return save(name.value, kind.value === "stdout" ? { stdout: true } : Object.fromEntries(typed));
  }

  offer(kind, Object.entries(KINDS).map(([key, [title]]) => [key, title]));
  showFields();
  return sheetForm("Add a channel", [field("Name", name), field("Kind", kind), fields], submit, close);
}
