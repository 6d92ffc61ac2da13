// Starts `oa ui`'s page, and shows the view that the address names.
import {currentAddress} from "./address.js";
import {Refusal, request, takeToken} from "./api.js";
import {fill, find, h} from "./dom.js";
import {parseJson} from "./json.js";
import {forgetFolds, loading, notice} from "./parts.js";
import {approvals} from "./views/approvals.js";
import {batch, batches} from "./views/batches.js";
import {compareRuns} from "./views/compare.js";
import {comparison} from "./views/comparison.js";
import {evaluation} from "./views/evaluation.js";
import {evaluations} from "./views/evaluations.js";
import {fork} from "./views/fork.js";
import {run} from "./views/run.js";
import {runs} from "./views/runs.js";
import {session, sessions} from "./views/sessions.js";
import {start} from "./views/start.js";
import {Stay} from "./visit.js";

const FOCUSABLE = "a, button, summary, input, select, textarea, [tabindex]";

/** @type {Record<string, {all?: View, one?: View, under?: string}>} */
const SECTIONS = {
  runs: {all: runs, one: run},
  start: {all: start, one: start, under: "runs"},
  fork: {one: fork, under: "runs"},
  compare: {one: compareRuns, under: "runs"},
  approvals: {all: approvals},
  sessions: {all: sessions, one: session},
  batches: {all: batches, one: batch},
  evaluations: {all: evaluations, one: evaluation},
  comparison: {all: comparison, under: "evaluations"},
};

const main = find("main");
/** @type {Stay | undefined} */
let stay;
let lastPage = "";

/** @param {Element} element */
const identity = element => element.tagName + (element.getAttribute("name") ?? element.textContent);

/**
 * Draws again, and leaves the focus and the scroll bars where the reader had them.
 * @param {Loaded} loaded
 */
function draw(loaded) {
  const focused = main.contains(document.activeElement) && document.activeElement;
  const twins = () => [...main.querySelectorAll(FOCUSABLE)].filter(one => focused && identity(one) === identity(focused));
  const index = focused ? twins().indexOf(focused) : -1;
  const scrolled = [...main.querySelectorAll("#tree, textarea")].map(box => ({box, top: box.scrollTop}));
  const top = scrollY;
  document.title = `${loaded.title} · OpenArmature`;
  fill(main, loaded.draw());
  main.removeAttribute("aria-busy");
  for (const {box, top: at} of scrolled) box.scrollTop = at;
  scrollTo({top});
  const next = focused && (focused.isConnected ? focused : twins()[index] ?? main);
  if (next instanceof HTMLElement || next instanceof SVGElement) next.focus({preventScroll: true});
}

/** @param {unknown} error */
function failure(error) {
  const status = error instanceof Refusal ? error.status : undefined;
  if (status === 401)
    return notice("This page needs its token", "Open the address that oa ui printed. It makes a new one each time it starts.", "h1");
  const again = status === 404 ? h("a", {class: "button", href: "#/runs"}, "Go to the runs") : h("button", {onclick: navigate}, "Try again");
  return notice(status === 404 ? "Not found" : "This could not be loaded",
    [h("p", "", error instanceof Error ? error.message : String(error)), again], "h1");
}

/**
 * @param {unknown} error
 * @param {boolean} isDrawn If so, what is shown stays, under a warning.
 */
function report(error, isDrawn) {
  fill(find("#trouble"), isDrawn && error instanceof Error && `${error.message} This page may be out of date.`);
  if (error && !isDrawn) draw({title: "Error", draw: () => failure(error)});
  if (!error) countWaiting();
}

async function countWaiting() {
  /** @type {Runs | undefined} */
  const waiting = await request("/api/runs?status=suspended").then(parseJson, () => undefined);
  find("#waiting").hidden = !waiting?.runs.length;
  fill(find("#waiting"), waiting?.runs.length, waiting?.cursor && "+");
}

/** @type {Pipeline[] | undefined} */
let served;

/** @type {View} */
async function chosenView(visit) {
  const {section, id} = currentAddress();
  const view = SECTIONS[section]?.[id ? "one" : "all"];
  visit.pipelines = served ??= /** @type {Pipeline[]} */ (await visit.get("/pipelines"));
  fill(find("#mode"), served.length ? "" : "Read-only");
  if (!view) throw new Refusal(404, "There is no view with this address.");
  return view(visit);
}

function navigate() {
  if (location.hash.startsWith("#token=")) served = undefined;
  takeToken();
  const {section, id, params} = currentAddress(), page = `${section}/${id}`;
  for (const link of document.querySelectorAll("#top nav a"))
    link.setAttribute("aria-current", String(link.getAttribute("href") === `#/${SECTIONS[section]?.under ?? section}`));
  main.setAttribute("aria-busy", "true");
  // With only another filter or tab, what is shown stays until its successor has come.
  if (page !== lastPage) {
    fill(main, loading());
    if (lastPage) main.focus({preventScroll: true});
  }
  if (page !== lastPage || params.has("offset") || params.has("cursor")) scrollTo({top: 0});
  lastPage = page;
  forgetFolds();
  stay?.end();
  stay = new Stay(chosenView, {id, params, pipelines: []}, {draw, report});
  stay.refresh();
}

find("#skip").onclick = () => main.focus();
addEventListener("hashchange", navigate);
navigate();
