// One stay at an address: loads its view, draws it, and keeps it up to date.
import {queryText} from "./address.js";
import {Refusal, request} from "./api.js";
import {parseJson} from "./json.js";

const MIN_REST_MS = 1000;
// After a request that took long, it rests this many times as long.
const REST_FACTOR = 4;

/** @typedef {Later<Json> & {body?: string, restsUntil: number}} Background */

/** @implements {Visit} */
export class Stay {
  #stop = new AbortController();
  signal = this.#stop.signal;
  /** @type {Map<string, string>} */
  #answers = new Map();
  /** @type {Map<string, Background>} */
  #background = new Map();
  /** @type {Map<string, Json>} */
  #kept = new Map();
  /** @type {Loaded | undefined} */
  #loaded;
  #isStale = true;
  #round = 0;
  #timer = 0;
  #view;
  #screen;

  /**
   * @param {View} view
   * @param {{id: string, params: URLSearchParams, pipelines: Pipeline[]}} place
   * @param {{draw(loaded: Loaded): void, report(error: unknown, isDrawn: boolean): void}} screen
   *     `report` hears undefined after a success.
   */
  constructor(view, {id, params, pipelines}, screen) {
    this.id = id;
    this.params = params;
    this.pipelines = pipelines;
    this.#view = view;
    this.#screen = screen;
  }

  end() {
    this.#stop.abort();
    clearTimeout(this.#timer);
  }

  /** @type {Visit["get"]} */
  async get(path, query = {}) {
    const body = await request(`/api${path}${queryText(query)}`, {signal: this.signal});
    // "The last hour" is another question each time.
    const question = path + queryText({...query, since: null});
    this.#isStale ||= this.#answers.get(question) !== body;
    this.#answers.set(question, body);
    return parseJson(body);
  }

  /** @type {Visit["getLater"]} */
  getLater(path, query, version) {
    const url = `/api${path}${queryText(query)}`, began = performance.now();
    const entry = this.#background.get(url) ?? {restsUntil: 0};
    this.#background.set(url, entry);
    if (entry.restsUntil === Infinity || (version === null ? began < entry.restsUntil : entry.version === version))
      return entry;
    entry.restsUntil = Infinity;
    entry.arrival = request(url, {signal: this.signal}).then(body => {
      this.#isStale ||= body !== entry.body || Boolean(entry.error);
      Object.assign(entry, {body, version, value: parseJson(body), error: undefined});
    }, error => {
      this.#isStale ||= !entry.error;
      entry.error = error;
    }).then(() => {
      entry.restsUntil = performance.now() + REST_FACTOR * (performance.now() - began);
      requestAnimationFrame(() => this.#draw());
    });
    return entry;
  }

  /** @type {Visit["keep"]} */
  keep(key, make) {
    if (!this.#kept.has(key)) this.#kept.set(key, make());
    return this.#kept.get(key);
  }

  #draw() {
    if (!this.#loaded || !this.#isStale || this.signal.aborted) return;
    this.#isStale = false;
    this.#screen.draw(this.#loaded);
  }

  async refresh() {
    const round = ++this.#round, began = performance.now();
    const isLatest = () => round === this.#round && !this.signal.aborted;
    clearTimeout(this.#timer);
    try {
      const loaded = await this.#view(this);
      if (!isLatest()) return;
      this.#loaded = loaded;
      this.#draw();
      this.#screen.report(undefined, true);
      if (!loaded.live) return;
    } catch (error) {
      if (!isLatest()) return;
      const mayPass = error instanceof Refusal && (error.status === 0 || error.status >= 500);
      this.#screen.report(error, mayPass && Boolean(this.#loaded));
      if (!mayPass || !this.#loaded) return;
    }
    // A tab that is hidden gets no frames, and so asks for nothing.
    this.#timer = setTimeout(() => requestAnimationFrame(() => isLatest() && this.refresh()),
      Math.max(MIN_REST_MS, REST_FACTOR * (performance.now() - began)));
  }
}
