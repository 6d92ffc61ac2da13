// An MCP server built on the official SDK 2, for test_mcp.py.
// Usage: node mcp_server.mjs PACKAGES stdio|http only-new|both. Over HTTP it prints its port.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";

const [packages, transport, revisions] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const { McpServer, createMcpHandler, fromJsonSchema, inputRequired } =
  require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");

const text = (words) => ({ content: [{ type: "text", text: words }] });
const marked = (type, header) => ({ type, "x-mcp-header": header });

function makeServer({ era }) {
  const server = new McpServer({ name: "peer", version: "1" });
  const tool = (name, properties, run) =>
    server.registerTool(name, { inputSchema: fromJsonSchema({ type: "object", properties }) }, run);
  tool("era", {}, (_, context) => text(`${era} ${"traceparent" in context.mcpReq._meta}`));
  tool("route", {
    region: marked("string", "Region"),
    shard: marked("integer", "Shard"),
    options: { type: "object", properties: { fast: marked("boolean", "Fast") } },
  }, (given) => text(JSON.stringify(given)));
  tool("count", {}, () => ({ ...text("Two are open."), structuredContent: [7, 9] }));
  tool("poll", {}, (_, context) => {
    const state = context.mcpReq.requestState();
    return state ? text(`resumed from ${state}`) : inputRequired({ requestState: "half way" });
  });
  tool("confirm", {}, () => inputRequired({
    inputRequests: {
      sure: inputRequired.elicit({
        message: "Sure?", requestedSchema: { type: "object", properties: {} },
      }),
    },
  }));
  return server;
}

const options = revisions === "only-new" ? { legacy: "reject" } : {};
if (transport === "stdio") {
  serveStdio(makeServer, options);
} else {
  const handler = createMcpHandler(makeServer, options);
  const listener = createServer(async (request, response) => {
    const answer = await handler.fetch(new Request(`http://127.0.0.1${request.url}`, {
      method: request.method,
      headers: request.headers,
      body: request.method === "POST" ? Readable.toWeb(request) : undefined,
      duplex: "half",
    }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
  listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
}
