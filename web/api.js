// Calls the server with its token. That is kept in the origin's storage, which unlike a cookie no
// other port can read, and which a new tab can.
import {parseJson} from "./json.js";

export class Refusal extends Error {
  /**
   * @param {number} status 0 if the server did not answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Moves the token out of the address, so that the address can be passed on. */
export function takeToken() {
  const token = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "#/runs");
}

/**
 * @param {string} url
 * @param {RequestInit} [init]
 */
async function respond(url, init) {
  const headers = {"Authorization": `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json"};
  const response = await fetch(url, {...init, headers}).catch(() => {
    throw new Refusal(0, "The server does not answer. Is oa ui still running?");
  });
  if (response.ok) return response;
  const {error} = await response.json();
  throw new Refusal(response.status, [error.message, error.detail].filter(Boolean).join(": "));
}

/**
 * Gives the reply as text.
 * @param {string} url
 * @param {RequestInit} [init]
 */
export const request = async (url, init) => (await respond(url, init)).text();

/**
 * Gives each event of a stream. An EventSource could not send the token.
 * @param {string} url
 * @param {AbortSignal} signal
 */
export async function* events(url, signal) {
  const reader = (await respond(url, {signal})).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; (part = (await reader?.read())?.value) !== undefined;) {
    const blocks = (rest + part).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const data = /(?:^|\n)data: ([^\n]*)/.exec(block);
      if (data) yield {name: /(?:^|\n)event: (\w+)/.exec(block)?.[1], data: parseJson(data[1])};
    }
  }
}

/**
 * @param {string} method
 * @param {string} url
 * @param {Json} [body]
 */
export const send = async (method, url, body) => parseJson(await request(url, {method, body: JSON.stringify(body)}) || "null");

/** @param {string} id */
export const runPath = id => `/runs/${encodeURIComponent(id)}`;
