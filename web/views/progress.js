// The text that a live run's model is writing, which the store has only once the step is saved.
import {events, runPath} from "../api.js";
import {fill, h, tag} from "../dom.js";

const LATEST_CHARACTERS = 2000;

export class Progress {
  #node = h("strong");
  #text = h("bdi", "text");
  #isFollowing = false;
  /**
   * The first token of the call that is shown. Of calls that overlap, that is only one.
   * @type {Fields | undefined}
   */
  #call;
  element = h("div", {class: "card padded stack", hidden: true}, h("div", "line", tag("running", "writing"), this.#node), this.#text);

  /** @param {Fields | undefined} call */
  #show(call) {
    this.#call = call;
    this.element.hidden = !call;
    fill(this.#node, call?.namespace.join(" › "));
    fill(this.#text);
  }

  /** @param {Fields} token */
  #add(token) {
    const isRetry = token.step === this.#call?.step && token.llm_attempt_index !== this.#call?.llm_attempt_index;
    if (!this.#call || isRetry) this.#show(token);
    if (token.step === this.#call?.step) fill(this.#text, (this.#text.textContent + token.delta).slice(-LATEST_CHARACTERS));
  }

  /**
   * Joins the run's stream, unless it is following that already.
   * @param {Visit} visit
   * @param {string} id
   */
  async follow(visit, id) {
    if (this.#isFollowing) return;
    this.#isFollowing = true;
    try {
      for await (const {name, data} of events(`${runPath(id)}/events`, visit.signal)) {
        if (name === "token") this.#add(data);
        if (name === "node_completed" && data.step === this.#call?.step) this.#show(undefined);
        if (name === "result") visit.refresh();
      }
    } catch {
      // The view's next refresh says what is wrong, and joins again.
    }
    this.#show(undefined);
    this.#isFollowing = false;
  }
}
