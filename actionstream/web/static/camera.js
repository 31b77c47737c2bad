// Set-up of one camera: its address, a test, which way is up, and its areas and exclusions.

import { change, get } from "./api.js";
import { attempt, busy, card, emptyState, field, fill, h, keepingFocus, notice, offer } from "./dom.js";
import { tick } from "./form.js";
import { liveWall } from "./live-wall.js";
import { ShapeEditor, turned } from "./shapes.js";

const TRIAL_TIMEOUT_MS = 300_000; // the first test may have to fetch the finder's networks
const INPUTS = [["video", "Ordinary video"], ["silhouettes", "Silhouettes, white on black"]];
const TITLES = { exclude: "Excluded", include: "Only here" };

const drafts = new Map(); // what was not saved, by camera. It holds passwords, so it is not stored
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export function cameraView({ values: { zone, name }, signal }) {
  const page = h("div.page");
  const fail = (text) => fill(page, emptyState("Cannot set up this camera", text, h("a.button", { href: "#setup" }, "Back to Set-up")));
  get("setup").then(({ site }) => {
    const saved = site?.cameras?.find((camera) => camera.zone === zone && camera.name === name);
    if (!site?.cameras) fail(site?.problem ?? "Set-up edits the site file of `actionstream run`.");
    else if (name && !saved) fail(`The site file has no camera ${zone}/${name}.`);
    else if (!signal.aborted) fill(page, editor(saved, site.cameras, signal));
  }, (error) => fail(error.message));
  return page;
}

function draftOf(saved) {
  const { zone = "", name = "", rotate = 0, input = "video", areas = {}, resting = [] } = saved ?? {};
  const isResting = (area) => resting.some((each) => each.toLowerCase() === area.toLowerCase());
  const shapes = [
    ...Object.entries(areas).map(([area, corners]) => ({ kind: "area", name: area, corners, resting: isResting(area) })),
    ...Object.keys(TITLES).flatMap((kind) => (saved?.[kind] ?? []).map((corners) => ({ kind, corners }))),
  ];
  return structuredClone({ zone, name, source: "", certificate: saved?.certificate ?? "", input, rotate, shapes });
}

function editor(saved, cameras, signal) {
  const key = JSON.stringify([saved?.zone, saved?.name]), draft = drafts.get(key) ?? draftOf(saved);
  const touch = () => drafts.set(key, draft);
  const bound = (name, control) => {
    control.value = draft[name];
    control.addEventListener("input", () => ((draft[name] = control.value), touch()));
    return control;
  };
  const text = (name, properties) => bound(name, h("input", { autocapitalize: "off", autocomplete: "off", spellcheck: "false", ...properties }));
  const source = text("source", { required: !saved, placeholder: saved ? `${saved.source} (unchanged)` : "rtsp://user:password@192.168.1.20/stream" });
  const kind = h("select");
  offer(kind, INPUTS);
  const [result, problem] = [h("div.stack", { role: "status" }), h("div", { role: "alert" })];

  function asked() {
    const { shapes, ...rest } = draft;
    const corners = (wanted) => shapes.filter((shape) => shape.kind === wanted && shape.corners.length > 2).map((shape) => shape.corners);
    const names = { zone: draft.zone.trim() || "new", name: draft.name.trim() || "new" };
    return { ...rest, ...names, new: !saved, source: draft.source.trim() || null, exclude: corners("exclude"), include: corners("include") };
  }

  const tryCamera = (path) => {
    if (!source.reportValidity()) throw new Error("Give the camera's address first.");
    return change("POST", `setup/${path}`, asked(), TRIAL_TIMEOUT_MS);
  };
  const stage = drawingStage(draft, saved, signal, touch, () => tryCamera("picture"));
  const runTest = async () => {
    fill(result, h("p.hint", {}, "Watching it for a few seconds. Let somebody walk into view."));
    const { size, fps, somebody, problems } = await tryCamera("camera-test");
    const works = `It works: ${size.join("×")} at ${Math.round(fps)} frames a second, with ${somebody ? "somebody" : "nobody"} in view.`;
    fill(result, notice("good", works), problems.map((each) => notice("warn", each)));
  };
  const test = h("button", { type: "button", onclick: () => busy(test, result, runTest) }, "Test");

  function leave() {
    drafts.delete(key);
    location.hash = "#setup";
  }

  async function submit() {
    stage.finish();
    const areas = draft.shapes.filter((shape) => shape.kind === "area").map((shape) => ({ ...shape, name: shape.name.trim() }));
    if (areas.some((area) => !area.name)) throw new Error("Give each area a name.");
    if (new Set(areas.map((area) => area.name.toLowerCase())).size < areas.length) throw new Error("Two areas have the same name.");
    const resting = areas.filter((area) => area.resting).map((area) => area.name);
    await change("PUT", "setup/camera", { ...asked(), areas: Object.fromEntries(areas.map((area) => [area.name, area.corners])), resting });
    leave();
  }

  const save = h("button.primary", {}, "Save");
  const onsubmit = (event) => {
    event.preventDefault();
    busy(save, problem, submit);
  };
  const zones = h("datalist", { id: "zones" }, [...new Set(cameras.map((camera) => camera.zone))].map((value) => h("option", { value })));
  const names = [
    field("Zone", text("zone", { required: true, disabled: Boolean(saved), list: "zones", maxlength: 128, placeholder: "such as bedroom" })),
    field("Camera", text("name", { required: true, disabled: Boolean(saved), maxlength: 128, placeholder: "such as corner" })),
  ];
  const more = h("div.stack", {}, field("Picture", bound("input", kind)), field("Fingerprint of its own certificate", text("certificate", { placeholder: "sha256:…" })));
  const connection = h(
    "div.stack",
    {},
    h("div.pair", {}, names, zones),
    field("Address", source),
    h("p.hint", {}, "A stream's URL, a webcam's number, or a video on the server. Cameras that watch one room share its zone."),
    h("details", {}, h("summary", {}, "More"), more),
    h("div.row", {}, test),
    result,
  );
  return h(
    "form.page",
    { onsubmit },
    h("div.heading", {}, h("h1", {}, saved ? `${saved.zone} / ${saved.name}` : "Add a camera")),
    h("div.columns.camera", {}, card("Connection", connection), card("View and areas", stage.element)),
    problem,
    h("div.row", {}, save, h("button", { type: "button", onclick: leave }, "Cancel")),
  );
}

/** Shows the camera's live silhouettes, or one picture on request, under the shapes. */
function drawingStage(draft, saved, signal, touch, takePicture) {
  const [list, problem, hint, turn] = [h("ul.list"), h("div", { role: "alert" }), h("p.hint"), h("span.hint")];
  const shapes = new ShapeEditor(draft.shapes, () => (touch(), showAll()));
  const backdrop = h("div.backdrop");
  const view = h("div.stage", {}, backdrop, shapes.element);
  // What lies under the shapes, with its width over its height, and the camera's turn when it was taken.
  let under = { aspect: 4 / 3, rotate: saved?.rotate ?? 0 }, hasPicture = false;

  if (saved) {
    const wall = liveWall(saved.zone, signal, () => hasPicture || ((under.aspect = wall.aspectOf(saved.name)), showBackdrop()), saved.name);
    backdrop.append(wall.element);
  }

  function showBackdrop() {
    const degrees = (draft.rotate - under.rotate + 360) % 360, sideways = degrees % 180 > 0;
    view.style.setProperty("--aspect", sideways ? 1 / under.aspect : under.aspect);
    Object.assign(backdrop.style, { rotate: `${degrees}deg`, width: sideways ? `${100 * under.aspect}%` : "100%", aspectRatio: under.aspect });
  }

  async function showPicture() {
    const { rotate } = draft, { picture, aspect } = await takePicture();
    [under, hasPicture] = [{ aspect, rotate }, true];
    fill(backdrop, h("img", { src: picture, alt: "One picture from the camera" }));
    showAll();
  }

  function turnRight() {
    draft.rotate = (draft.rotate + 90) % 360;
    draft.shapes.forEach((shape) => (shape.corners = turned(shape.corners)));
    touch();
    showAll();
  }

  function row(shape) {
    const remove = h("button.link", { type: "button", onclick: (event) => event.detail < 2 && shapes.remove(shape) }, "Remove");
    if (shape.kind !== "area") return h("li", {}, h("span.swatch.grow", { "data-kind": shape.kind }, TITLES[shape.kind]), remove);
    const name = h("input.grow", { value: shape.name, maxlength: 64, "aria-label": "Name of the area", placeholder: "such as bed or door", autocapitalize: "off" });
    const resting = h("input", { type: "checkbox", checked: Boolean(shape.resting), onchange: () => ((shape.resting = resting.checked), touch()) });
    name.oninput = () => ((shape.name = name.value), touch(), shapes.show());
    return h("li", {}, name, tick("A bed or sofa: lying here is no alarm", resting), remove);
  }

  const button = (text, onclick) => h("button", { type: "button", onclick }, text);
  const begin = (kind) => () => attempt(problem, () => (shapes.finish(), shapes.begin({ kind, name: "", corners: [] }), finish.focus({ preventScroll: true })));
  const picture = button("Show a picture", () => busy(picture, problem, showPicture));
  const finish = button("Finish the shape", () => attempt(problem, () => (shapes.finish(), list.lastChild.querySelector("input")?.focus())));
  finish.classList.add("primary");

  function showAll() {
    showBackdrop();
    shapes.show();
    if (list.children.length !== draft.shapes.length) keepingFocus(list, () => fill(list, draft.shapes.map(row)));
    finish.hidden = !shapes.drawing;
    turn.textContent = draft.rotate ? `Turned ${draft.rotate}°` : "";
    hint.textContent = shapes.drawing
      ? "Click or tap each corner. Draw a door on the floor, and a bed around somebody who lies on it."
      : "People must be upright. Drag a corner to move it. The picture is taken once, when you ask, and is stored nowhere.";
  }

  showAll();
  const tools = h("div.row", {}, button("Draw an area", begin("area")), button("Draw an exclusion", begin("exclude")), finish);
  return {
    element: h("div.stack", {}, h("div.row", {}, picture, button("Turn", turnRight), turn), view, hint, tools, problem, list),
    finish: () => shapes.finish(),
  };
}
