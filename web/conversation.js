// Shows messages, and a model's or a tool's call, as a conversation. Text is never read as Markdown
// or HTML, and an image is only named, so that nothing in a reply makes the browser fetch anything.
import {h, tag} from "./dom.js";
import {duration, money, plural, tokens} from "./format.js";
import {faint, fold, showMore} from "./parts.js";
import {longText, showFailure, showReply, showValue} from "./values.js";

const LATEST_MESSAGES = 40;
/** @type {Record<string, string>} */
const SOURCES = {script: "scripted", cache: "cached", replay: "replayed", record: "from the record"};

/** @param {Json} value */
export const isConversation = value => Array.isArray(value) && value.length > 0 && value.every(item => typeof item?.role === "string");

/** @param {Fields} block */
function showBlock(block) {
  if (typeof block?.text === "string") return longText(block.text);
  const {type, ...rest} = block ?? {};
  return h("div", "inset", tag("", String(type ?? "data")), showValue(rest));
}

/**
 * @param {Message} message
 * @param {Child} [remark]
 */
function showMessage({role, content, tool_calls: calls}, remark) {
  return h("div", {"class": "message", "data-role": role}, h("div", "role", role), h("div", "said",
    Array.isArray(content) ? content.map(showBlock) : typeof content === "string" ? showReply(content) : content && showValue(content),
    Array.isArray(calls) && calls.map(call => h("div", "inset", h("div", "line", tag("tool", "calls"), h("strong", "", call.name)), showValue(call.arguments))),
    remark));
}

/**
 * The latest messages, after a button for the earlier ones.
 * @param {Message[]} messages
 * @returns {Child}
 */
export function showMessages(messages, latest = LATEST_MESSAGES) {
  const earlier = messages.slice(0, Math.max(messages.length - latest, 0));
  return [earlier.length > 0 && showMore(`Show earlier messages (${earlier.length})`, () => showMessages(earlier)),
    messages.slice(earlier.length).map(message => showMessage(message))];
}

/**
 * A state's fields, with each list of messages as a conversation.
 * @param {Fields} fields
 */
export function showFields(fields, latest = LATEST_MESSAGES) {
  return h("dl", "entries", Object.entries(fields).map(([name, value]) =>
    [h("dt", "", name), h("dd", "", isConversation(value) ? showMessages(value, latest) : showValue(value, 1))]));
}

/** @param {Json} reply */
function showModelReply(reply) {
  const reason = reply?.finish_reason;
  return reply?.message && h("div", "reply", showMessage(reply.message,
    reason && !["stop", "tool_calls"].includes(reason) && tag("note", `ended by ${reason}`)));
}

/**
 * @param {Call} call
 * @param {string} key
 * @param {() => Promise<Call>} loadWhole
 */
function showRequest({request, repeated = 0}, key, loadWhole) {
  const {messages, later_messages: later, ...settings} = request ?? {};
  const earlier = async () => showMessages((messages ?? (await loadWhole()).request.messages).slice(0, repeated));
  const toolNames = settings.tools?.map((/** @type {Fields} */ tool) => tool.name).join(", ");
  return [
    Object.keys(settings).length > 0 &&
      fold(`${key} settings`, faint(toolNames ? `Tools: ${toolNames}` : "Settings"), () => showValue(settings)),
    repeated > 0 && showMore(`Show ${plural(repeated, "message")} from earlier calls`, earlier),
    showMessages(later ?? messages?.slice(repeated) ?? [])];
}

/**
 * @param {Call} call
 * @param {string} key Tells it from the view's other calls.
 * @param {() => Promise<Call>} loadWhole Gives it with all its messages.
 */
export function showCall(call, key, loadWhole) {
  const isModel = call.kind === "llm";
  /**
   * @param {string} role
   * @param {Json} value
   */
  const part = (role, value) => value !== undefined && h("div", "message", h("div", "role", role), h("div", "said", showValue(value)));
  return h("div", "call",
    h("div", "line", tag(call.kind), h("strong", "", call.name), call.source && tag("note", SOURCES[call.source] ?? call.source),
      Boolean(call.attempt) && tag("note", `retry ${call.attempt}`),
      h("span", "end faint", [tokens(call) && `${tokens(call)} tokens`, money(call.cost), duration(call.ms)].filter(Boolean).join(" · "))),
    isModel ? showRequest(call, key, loadWhole) : part("input", call.request),
    call.attempts?.map((attempt, i) => h("div", "attempt", faint(`Attempt ${i + 1}, ${attempt.name}`),
      showModelReply(attempt.reply), attempt.error && showFailure(attempt.error))),
    call.attempts && faint(`Attempt ${call.attempts.length + 1}, ${call.name}`),
    isModel ? showModelReply(call.reply) : part("result", call.reply),
    call.error && showFailure(call.error));
}
