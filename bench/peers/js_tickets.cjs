// examples/tickets as a batch in LangGraph.js, with the model at $OPENAI_BASE_URL and a checkpointer
// on SQLite that syncs each commit, as ours does: js_tickets.cjs ROWS OUT CONCURRENCY.
// Node.js reads no CSV, so its rows are a JSON array.
"use strict";

const fs = require("node:fs");
const { Annotation, START, StateGraph } = require("@langchain/langgraph");
const { SqliteSaver } = require("@langchain/langgraph-checkpoint-sqlite");

const SYSTEM = "You sort support tickets. Choose the team that should answer. " +
  "A ticket is urgent if the customer cannot use the product.";
const schema = {
  type: "object", required: ["team", "urgent"], additionalProperties: false,
  properties: { team: { enum: ["billing", "engineering", "support"] }, urgent: { type: "boolean" } },
};

/** @param {{subject: string, body: string}} state @returns {Promise<{answer: object}>} */
async function classify({ subject, body }) {
  const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({
      model: "gpt-4o-mini",
      messages: [{ role: "system", content: SYSTEM }, { role: "user", content: `${subject}\n\n${body}` }],
      response_format: { type: "json_schema", json_schema: { name: "answer", strict: true, schema } },
    }),
  });
  return { answer: JSON.parse((await reply.json()).choices[0].message.content) };
}

/** @returns {Promise<void>} */
async function main() {
  const [rowsPath, outPath, concurrency] = process.argv.slice(2);
  const checkpointer = SqliteSaver.fromConnString("checkpoints.db");
  checkpointer.setup();
  checkpointer.db.pragma("synchronous = FULL");
  const fields = ["subject", "body", "answer", "team", "urgent"].map((name) => [name, Annotation()]);
  const graph = new StateGraph(Annotation.Root(Object.fromEntries(fields)))
    .addSequence([["classify", classify], ["unpack", ({ answer }) => answer]])
    .addEdge(START, "classify")
    .compile({ checkpointer });

  const [before, start] = [process.cpuUsage(), performance.now()];
  const rows = JSON.parse(fs.readFileSync(rowsPath, "utf8")).values();
  const out = fs.openSync(outPath, "w");
  await Promise.all(Array.from({ length: Number(concurrency) }, async () => {
    for (const row of rows) {
      const { team, urgent } = await graph.invoke({ subject: row.Subject, body: row.Body }, {
        configurable: { thread_id: row.Ticket }, metadata: { tenant: row.Tenant }, durability: "sync",
      });
      fs.writeSync(out, `${row.Ticket},${team},${urgent}\n`);
    }
  }));
  const { user, system } = process.cpuUsage(before);
  const wall = (performance.now() - start) / 1e3;
  console.log(JSON.stringify({ cpu_s: (user + system) / 1e6, wall_s: wall }));
}

main();
