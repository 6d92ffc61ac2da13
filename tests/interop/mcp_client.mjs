// Calls a server's one tool with the official SDK's client, for test_mcp_clients.py, and prints what
// it saw. Usage: node mcp_client.mjs PEERS 1|legacy|auto ADDRESS, where 1 is SDK 1, the others are
// modes of SDK 2, and ADDRESS is the JSON of {url, token} or of {command, args, cwd}.
import { createRequire } from "node:module";

const [peers, mode, given] = process.argv.slice(2);
const address = JSON.parse(given);
const old = mode === "1";
const require = createRequire(`${peers}/${old ? "node" : "mcp"}/`);
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign({}, ...(old
  ? ["index", "stdio", "streamableHttp"].map((part) => `sdk/client/${part}.js`)
  : ["client", "client/stdio"]).map((name) => require(`@modelcontextprotocol/${name}`)));

const client = new Client({ name: "peer", version: "1" }, old ? {} : { versionNegotiation: { mode } });
await client.connect(address.url
  ? new StreamableHTTPClientTransport(new URL(address.url),
    { requestInit: { headers: { Authorization: `Bearer ${address.token}` } } })
  : new StdioClientTransport(address));

const { tools } = await client.listTools();
const call = (given, options) => client.callTool(
  { name: tools[0].name, arguments: given }, ...(old ? [undefined, options] : [options]));
const progress = [];
const done = await call({ way: "end" }, { onprogress: (told) => progress.push(told.message) });
const waiting = await call({ way: "wait" });
const refused = await call({ way: "wait", approved: true });

const abort = new AbortController();
const onprogress = (told) => told.message === "hang" && abort.abort();
const aborted = await call({ way: "hang" }, { signal: abort.signal, onprogress })
  .then(() => false, () => true);
console.log(JSON.stringify({
  version: client.getNegotiatedProtocolVersion?.(), tools, progress, done, waiting, refused, aborted,
}));
// Closing would stop the run too, so the test first sees that it was cancelled.
await new Promise((resolve) => process.stdin.on("end", resolve).resume());
await client.close();
