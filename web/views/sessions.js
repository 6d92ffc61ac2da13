// The list of sessions, and one session as a conversation.
import {address, changed} from "../address.js";
import {isConversation, showFields, showMessages} from "../conversation.js";
import {h} from "../dom.js";
import {count, moment, text} from "../format.js";
import {chips, heading} from "../heading.js";
import {card, faint, link, notice, pager, table} from "../parts.js";
import {metadataFilter, runLink, runPager, statusTag} from "./runs.js";

/** @param {string} pair */
const sessionsWhere = pair => address("sessions", "", {where: pair});

/** @param {URLSearchParams} params */
function filters(params) {
  const id = h("input", {"name": "id", "type": "search", "placeholder": "Session id", "aria-label": "Session id", "value": params.get("id")});
  id.onchange = () => { location.hash = changed({id: id.value.trim()}); };
  return h("div", "toolbar", id, metadataFilter(params));
}

/** @type {View} */
export async function sessions(visit) {
  const {params} = visit;
  /** @type {{sessions: Page<Session>}} */
  const {sessions: page} = await visit.get("/sessions", {id: params.get("id"), where: params.getAll("where"), offset: params.get("offset")});
  return {title: "Sessions", live: true, draw: () => [
    heading({title: "Sessions"}),
    visit.keep("filters", () => filters(params)),
    page.items.length ? h("div", "card", table(page.items, [
      ["Session", one => h("a", {class: "id", href: address("sessions", one.key)}, one.session_id)],
      ["Pipeline", one => one.name],
      ["Metadata", one => h("span", "line", chips(one.metadata, sessionsWhere)), "wide"],
      ["Saves", one => count(one.version), "number wide"],
      ["Last saved", one => faint(moment(one.updated_at)), "number"],
    ])) : String(params) ? notice("No session fits these filters", link("#/sessions", "Show all sessions"))
      : notice("No sessions yet", ["A session carries a conversation from one run to the next. Begin one with ", h("code", "", "oa chat FILE"), "."]),
    pager(page, false)]};
}

/** @type {View} */
export async function session(visit) {
  /** @type {Session} */
  const shown = await visit.get("/session", {key: visit.id});
  const where = Object.entries(shown.isolation ?? {}).map(([key, value]) => `${key}=${text(value)}`);
  /** @type {Runs} */
  const turns = await visit.get("/runs", {session: shown.session_id, where, cursor: visit.params.get("cursor")});
  const fields = Object.entries(shown.state ?? {}), others = fields.filter(([, value]) => !isConversation(value));
  return {title: `Session ${shown.session_id}`, live: true, draw: () => [
    heading({
      title: h("bdi", "", `Session ${shown.session_id}`),
      about: [h("span", "", shown.name), h("span", "", `${moment(shown.created_at)} – ${moment(shown.updated_at)}`), chips(shown.metadata, sessionsWhere)],
    }),
    h("div", "beside after",
      h("div", "stack", fields.map(([name, value]) => isConversation(value) && card(name, h("div", "chat", showMessages(value)))),
        (others.length > 0 || !fields.length) && card("State", fields.length ? showFields(Object.fromEntries(others)) : faint("It keeps no field."))),
      card("Runs with this session id", h("ul", "relatives", turns.runs.map(run =>
        h("li", "", runLink(run.run_id), h("div", "line", statusTag(run.standing), faint(run.graph), faint(moment(run.started_at)))))),
      !turns.runs.length && faint("None is in the store."), runPager(visit, turns)))]};
}
