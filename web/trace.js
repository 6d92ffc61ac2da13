// Starts the page that `oa trace --html` writes.
import {fill, find, h, tag} from "./dom.js";
import {count, duration, money, tokens} from "./format.js";
import {chips, heading} from "./heading.js";
import {parseJson} from "./json.js";
import {Waterfall} from "./waterfall.js";

/** @param {{run: Fields, spans: Span[]}} trace */
function showTrace({run, spans}) {
  const waterfall = new Waterfall();
  document.title = `${run.pipeline} · ${run.run_id}`;
  fill(find("main"), heading({
    title: [h("bdi", "", run.pipeline), tag(run.status),
      run.error && tag("failed", run.node ? `${run.node}: ${run.error}` : run.error),
      run.signal_id && tag("suspended", `waits for ${run.signal_id}`)],
    about: [h("code", "", run.run_id), h("span", "", spans[0].started), chips(run.metadata)],
    figures: {
      "Time": duration(spans.reduce((sum, span) => sum + (span.depth ? 0 : span.ms), 0)),
      "Tokens in / out": tokens(run.usage),
      "Cost": money(run.usage?.cost),
      "Failed spans": count(spans.filter(span => span.error).length),
    },
  }), waterfall.element);
  waterfall.show(spans, spans.length);
}

showTrace(parseJson(find("#trace").textContent ?? ""));
