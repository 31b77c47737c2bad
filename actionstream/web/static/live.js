// Live: the list of zones, beside the one being watched.

import { query } from "./api.js";
import { badge, fill, h, offer, show, showEach } from "./dom.js";
import { actionChip, counted } from "./format.js";
import { isLive, zoneState } from "./health.js";
import { noZones } from "./overview.js";
import { zonePanel } from "./zone.js";

const SEARCH_FROM = 9;

export function liveView({ values, signal, watchOverview }) {
  let zones = [], modelNames = {};
  let chosen = null;
  let watching = new AbortController();
  signal.addEventListener("abort", () => watching.abort());

  const list = h("nav.zone-list", { "aria-label": "Zones" });
  const search = h("input", { type: "search", placeholder: "Find a zone", "aria-label": "Find a zone", oninput: showZones });
  const picker = h("select.zone-picker", { "aria-label": "Zone", onchange: () => choose(picker.value) });
  const total = h("span.hint");
  const panel = h("div.zone");
  const layout = h("div.live", { hidden: true }, h("aside", {}, h("h2", {}, "Zones", total), search, list, picker), panel);
  const nothing = h("div");

  function choose(name) {
    chosen = name;
    history.replaceState(null, "", `#live${query({ zone: name })}`);
    watching.abort();
    watching = new AbortController();
    fill(panel, zonePanel(name, watching.signal, (id) => modelNames[id]));
    showZones();
  }

  function zoneLink({ name }) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      choose(name);
    };
    return h("a", { href: `#live${query({ zone: name })}`, title: name, onclick });
  }

  function showZones() {
    const wanted = search.value.trim().toLowerCase();
    const items = zones
      .filter(({ name }) => name.toLowerCase().includes(wanted))
      .map((zone) => ({ name: zone.name, replayed: zone.replayed, state: zoneState(zone), action: zone.action, current: zone.name === chosen, faults: isLive(zone) && zone.troubles.length }));
    showEach(list, items, ({ name }) => name, zoneLink, (zone, link) => {
      const [text, tone] = zone.state;
      link.ariaCurrent = zone.current ? "true" : null;
      const detail = zone.faults ? counted(zone.faults, "camera fault") : zone.action ? actionChip(zone.action) : text;
      return [
        h("span.state", { "data-tone": tone }, h("b", {}, zone.name)),
        h("small", { "data-tone": tone }, zone.replayed && badge("replay", "idle"), detail),
      ];
    });
    if (document.activeElement !== picker) {
      offer(picker, zones.map((zone) => [zone.name, pickerText(zone)]), chosen);
    }
    search.hidden = zones.length < SEARCH_FROM && !wanted;
    total.textContent = zones.length;
  }

  watchOverview((overview) => {
    ({ zones, model_names: modelNames } = overview);
    layout.hidden = !zones.length;
    show(nothing, [zones.length > 0, overview.broker, overview.setup.site], ([any, ...why]) => !any && noZones(...why));
    if (chosen === null && zones.length) choose(values.zone ?? (zones.find((zone) => zone.state !== "offline") ?? zones[0]).name);
    else showZones();
  });
  return [nothing, layout];
}

function pickerText(zone) {
  const note = zone.replayed ? "replay" : !isLive(zone) ? zoneState(zone)[0].toLowerCase() : zone.troubles.length && "camera fault";
  return note ? `${zone.name} (${note})` : zone.name;
}
