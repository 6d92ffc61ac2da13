// LangGraph.js's side of the SQLite benchmarks: js_langgraph.cjs NAME SIZE SERVER SCRATCH.
"use strict";

const assert = require("node:assert");
const { Annotation, END, START, Send, StateGraph } = require("@langchain/langgraph");
const { SqliteSaver } = require("@langchain/langgraph-checkpoint-sqlite");

/** @param {string} path @returns {SqliteSaver} A saver that syncs each commit, as ours does. */
function syncedSaver(path) {
  const saver = SqliteSaver.fromConnString(path);
  saver.setup();
  saver.db.pragma("synchronous = FULL");
  return saver;
}

const config = { configurable: { thread_id: "run" }, durability: "sync" };

/** @type {Record<string, (size: number, path: string) => () => Promise<void>>} */
const workloads = {
  saved_loop(size, path) {
    const graph = new StateGraph(Annotation.Root({ n: Annotation() }))
      .addNode("work", (state) => ({ n: state.n + 1 }))
      .addEdge(START, "work")
      .addConditionalEdges("work", (state) => (state.n < size ? "work" : END))
      .compile({ checkpointer: syncedSaver(path) });
    return async () => {
      const state = await graph.invoke({ n: 0 }, { ...config, recursionLimit: size + 1 });
      assert.equal(state.n, size);
    };
  },

  saved_fan_out(size, path) {
    const results = Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
    const graph = new StateGraph(Annotation.Root({ items: Annotation(), results }))
      .addNode("work", ({ item }) => ({ results: [2 * item] }))
      .addConditionalEdges(START, (state) => state.items.map((item) => new Send("work", { item })))
      .compile({ checkpointer: syncedSaver(path) });
    const items = Array.from({ length: size }, (_, index) => index);
    return async () => {
      const state = await graph.invoke({ items }, { ...config, maxConcurrency: 100 });
      assert.deepEqual(state.results, items.map((item) => 2 * item));
    };
  },
};

/** @returns {Promise<void>} */
async function main() {
  const [name, size, , path] = process.argv.slice(2);
  await workloads[name](10, `${path}-warm-up`)();
  const run = workloads[name](Number(size), path);
  const [before, start] = [process.cpuUsage(), performance.now()];
  await run();
  const { user, system } = process.cpuUsage(before);
  const wall = (performance.now() - start) / 1e3;
  console.log(JSON.stringify({ cpu_s: (user + system) / 1e6, wall_s: wall }));
}

main();
