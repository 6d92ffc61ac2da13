// The addresses of views, such as #/runs/ID?tab=timeline. They stand after the #, and so never
// reach the server.

/** @param {Query} query Empty values are left out. */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given].flat().filter(value => value).map(value => [name, String(value)]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * @param {string} section
 * @param {string} [id]
 * @param {Query} [query]
 */
export const address = (section, id = "", query = {}) =>
  `#/${section}${id && `/${encodeURIComponent(id)}`}${queryText(query)}`;

/** @param {string} part As it is, if it was typed with a bare %. */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentAddress() {
  const [path, search] = location.hash.slice(2).split(/\?(.*)/);
  const [section, id = ""] = path.split("/");
  return {section: section || "runs", id: decoded(id), params: new URLSearchParams(search)};
}

/**
 * The current address with other parameters. It leads to the first page, unless they say which.
 * @param {Query} changes
 */
export function changed(changes) {
  const {section, id, params} = currentAddress();
  const kept = Object.fromEntries([...params.keys()].map(name => [name, params.getAll(name)]));
  return address(section, id, {...kept, offset: null, cursor: null, ...changes});
}
