/* One pipeline has a history window, a handoff, parallel graph tools and a fan-out, and waits in
 * the last two. The first line chooses what it is given, and the rest is that thing, or edits
 * (fuzz.h) to what a real run made. So the seeds do not depend on a stored format. */
#include "fuzz.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/calls/call_store.h"
#include "graph/calls/recording.h"
#include "graph/durable/store_handle.h"

#include <string.h>

static const char source[] =
    "state:\n"
    "  messages: {type: list, default: [], reducer: append}\n"
    "  items: {type: list, default: [a, b]}\n"
    "  results: {type: list, default: [], reducer: append}\n"
    "models:\n"
    "  m:\n"
    "    replies:\n"
    "      - {when: {system: Sort}, tool_calls: [{name: transfer_to_help}]}\n"
    "      - {when: {role: tool, contains: 'true'}, text: Done.}\n"
    "      - when: {system: Help}\n"
    "        tool_calls: [{name: ask, arguments: {q: a}}, {name: ask, arguments: {q: b}}]\n"
    "      - A summary.\n"
    "tools: {ask: {description: Asks., graph: ask, parallel: true}}\n"
    "graphs:\n"
    "  ask:\n"
    "    state: {q: string, approved: {type: bool, default: false}}\n"
    "    entry: mark\n"
    "    nodes: {mark: {set: {q: '{{ q }}?'}, next: wait}, wait: {suspend: {accept: [approved]}}}\n"
    "entry: sort\n"
    "nodes:\n"
    "  sort:\n"
    "    agent: {model: m, system: Sort, messages: '{{ messages }}', messages_into: messages,\n"
    "            handoffs: [help], history: {max_tokens: 300, summarize: m}}\n"
    "  help:\n"
    "    agent: {model: m, system: Help, messages_into: messages, tools: [ask], max_turns: 3}\n"
    "    next: each\n"
    "  each:\n"
    "    fan_out: {graph: ask, items_field: items, item_field: q, collect_field: approved,\n"
    "              target_field: results}\n";

static const char evaluated[] =
    "state: {text: string, out: {type: any, default: null}}\n"
    "models: {m: {replies: [{when: {contains: bad}, text: no}, {json: {reason: r, score: 1}}]}}\n"
    "checks:\n"
    "  same: out == case.out\n"
    "  near: text | similarity(case.out)\n"
    "  given: case.n\n"
    "  polite: {judge: {model: m, input: '{{ out }}', rubric: '{{ case.out }}'}}\n"
    "entry: a\n"
    "nodes: {a: {set: {out: '{{ text }}'}}}\n";

static const char greeting[] = "{\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}]}";

#define LITERAL(text) ((fuzz_input){text, sizeof(text) - 1})
#define MAX_STEPS 20

/* The store is a list of `{record, calls}`, which one invocation at a time adds to. */

static oa_value *saves;

static oa_status keep(const oa_value *record, const oa_value *calls, oa_error **err) {
    return oa_value_append_take(
        &saves, OA_TEMP(oa_value_pack("{s:v, s:v?}", "record", record, "calls", calls)), err);
}

static oa_status save(void *data, const oa_value *record, oa_save_reason reason, oa_error **err) {
    return keep(record, NULL, err);
}

static oa_status save_with_calls(void *data, const oa__save *given, size_t count,
                                 oa_save_reason reason, oa_error **err) {
    for (size_t i = 0; i < count; i++)
        OA_TRY(keep(given[i].record, given[i].calls, err));
    return OA_OK;
}

static const oa_value *record_at(size_t index) {
    return oa_value_get(oa_value_at(saves, index), "record");
}

static oa_status load(void *data, const char *id, oa_value **out, oa_error **err) {
    *out = strcmp(id, "r") ? NULL : oa_value_ref(record_at(oa_value_count(saves) - 1));
    return OA_OK;
}

static oa_status list_runs(void *data, const oa_run_filter *filter, oa_summary_fn visit,
                           void *visit_data, oa_error **err) {
    return OA_OK;
}

static oa_status list_saves(void *data, const char *run_id, oa_summary_fn visit, void *visit_data,
                            oa_error **err) {
    for (size_t i = 0; record_at(i); i++)
        OA_TRY(visit(record_at(i), visit_data, err));
    return OA_OK;
}

static oa_status list_calls(void *data, const char *run_id, oa__stored_call_fn visit,
                            void *visit_data, oa_error **err) {
    for (size_t i = 0; record_at(i); i++) {
        const oa_value *calls = oa_value_get(oa_value_at(saves, i), "calls");
        for (size_t k = 0; oa_value_at(calls, k); k++)
            OA_TRY(visit(record_at(i), oa_value_at(calls, k), visit_data, err));
    }
    return OA_OK;
}

/* Edits get past a store's checksums. A key that they take away gives NULL, which the value
 * functions take for a lack of memory. */
static bool is_edited;

static void settle(oa_status status) {
    if (is_edited && status == OA_ERR_NOMEM)
        oa_error_free(OA_MOVE(fuzz_error));
    else
        accepted(status);
}

static oa_store *store;
static oa_pipeline *pipeline;
/* Of a real run: its saves up to each of its suspensions, the first wait of each, its recording,
 * and an evaluation. */
static oa_value *real_saves, *real_waits, *real_lines, *real_evaluation;

static oa_pipeline *load_pipeline(oa_recording *recording) {
    oa_pipeline *loaded = NULL;
    oa_pipeline_options options = {.store = store, .recording = recording};
    accepted(oa_pipeline_load(write_file("p.yaml", LITERAL(source)), &options, &loaded, ERR));
    return loaded;
}

/* Gives the id of the first wait, if the run has suspended. */
static oa_value *invoke(const oa_pipeline *which, const oa_value *input,
                        oa_invoke_options options) {
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) result = NULL;
    options.max_steps = MAX_STEPS;
    settle(oa_graph_invoke(oa_pipeline_graph(which), input, &options, &outcome, ERR));
    if (outcome)
        settle(oa_pipeline_result(which, outcome, &result, ERR));
    return oa_value_ref(oa_value_get(oa_value_get(result, "signal"), "signal_id"));
}

static oa_value *start(const oa_pipeline *which, fuzz_input json) {
    OA_AUTO(oa_value) input = parse_json(json);
    oa__value_assign(&saves, NULL);
    return input ? invoke(which, input, (oa_invoke_options){.invocation_id = "r"}) : NULL;
}

static void answer(const oa_pipeline *which, oa_value **wait) {
    OA_AUTO(oa_value) id = OA_MOVE(*wait);
    OA_AUTO(oa_value) signal = oa_value_pack("{s:b}", "approved", true);
    *wait = invoke(
        which, NULL,
        (oa_invoke_options){.resume = "r", .signal = signal, .signal_id = oa_value_string(id)});
}

static oa_value *evaluate(fuzz_input cases) {
    OA_AUTO(oa_value) cases_path = oa_value_new_string(write_file("cases", cases));
    OA_AUTO(oa_store) own = NULL;
    REQUIRE(oa_store_open(OA_STORE_MEMORY, NULL, &own, ERR) == OA_OK);
    oa_batch_options batch = {.pipeline = &(oa_pipeline_options){.store = own}, .concurrency = 1};
    oa_value *made = NULL;
    accepted(oa_eval_run(write_file("e.yaml", LITERAL(evaluated)), oa_value_string(cases_path),
                         &(oa_eval_options){.batch = &batch, .by = "n"}, &made, ERR));
    return made;
}

static void prepare(void) {
    static const oa__call_backend calls = {.save = save_with_calls, .list = list_calls};
    oa_store_backend backend = {
        .save = save, .load = load, .load_run = load, .list = list_runs, .history = list_saves};
    REQUIRE(oa_store_new(&backend, NULL, &store, ERR) == OA_OK);
    store->calls = &calls;
    OA_AUTO(oa_recording) recording = NULL;
    OA_AUTO(oa_value) path = oa_value_new_string(write_file("calls.jsonl", LITERAL("")));
    REQUIRE(oa_recording_open(oa_value_string(path), OA_RECORDING_RECORD, &recording, ERR) ==
            OA_OK);
    OA_AUTO(oa_pipeline) recorded = load_pipeline(recording);
    pipeline = load_pipeline(NULL);
    REQUIRE(recorded && pipeline);
    for (oa_value *wait = start(recorded, LITERAL(greeting)); wait; answer(recorded, &wait))
        REQUIRE(!oa_value_append(&real_saves, saves, ERR) &&
                !oa_value_append(&real_waits, wait, ERR));
    REQUIRE(oa__field_is(record_at(oa_value_count(saves) - 1), "status", "completed"));
    REQUIRE(oa_value_count(real_saves) == 4 && !oa_recording_save(recording, ERR) &&
            !oa__recording_read(oa_value_string(path), &real_lines, ERR));
    real_evaluation = evaluate(LITERAL("id,text,out,n\na,x,x,1\nb,bad,y,0.5"));
    REQUIRE(oa_value_count(oa_value_get(real_evaluation, "results")) == 2);
}

/* What is given. */

static const char *header_of(const char *name, void *message) {
    return oa_value_string(oa_value_get(message, name));
}

static void receive_mcp_message(fuzz_input input, size_t choice) {
    OA_AUTO(oa_value) message = parse_json(input);
    OA_AUTO(oa_value) asked = NULL;
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_value) result = oa_value_pack("{s:s, s:{}}", "status", "completed", "state");
    REQUIRE(!oa_mcp_server_receive(pipeline, message, choice % 2 ? header_of : NULL, message,
                                   &asked, ERR));
    const oa_value *call = oa_value_get(asked, "call");
    REQUIRE(!call || oa_mcp_server_reply(call, result, "Ask.", &reply, ERR) == OA_OK);
}

static void converse(fuzz_input input, size_t choice) {
    oa_value_free(start(pipeline, input));
}

static void read_fork_and_resume(fuzz_input edits, size_t choice) {
    static const char *const nodes[] = {"sort", "help", "each"};
    OA_AUTO(oa_value) history = NULL;
    OA_AUTO(oa_value) as_case = NULL;
    OA_AUTO(oa_value) edited = oa_value_ref(oa_value_at(real_saves, choice % 4));
    OA_AUTO(oa_value) wait = oa_value_ref(oa_value_at(real_waits, choice % 4));
    apply_edits(&edited, edits);
    is_edited = true;
    oa__value_assign(&saves, edited);
    settle(oa_history_load(store, "r", &history, ERR));
    settle(oa_eval_case_from_run(store, "r", &as_case, ERR));
    if (choice < 7)
        answer(pipeline, &wait);
    else
        oa_value_free(invoke(pipeline, NULL,
                             (oa_invoke_options){.fork = "r", .fork_from = nodes[choice % 3]}));
}

static void replay(fuzz_input input, size_t choice) {
    OA__BUFFER(text);
    OA_AUTO(oa_value) lines = oa_value_ref(real_lines);
    if (choice % 2)
        oa__buffer_append(&text, input.bytes, input.length);
    else
        apply_edits(&lines, input);
    for (size_t i = 0; i < oa_value_count(lines); i++) {
        oa__json_write(&text, oa_value_at(lines, i), 0);
        oa__buffer_append_byte(&text, '\n');
    }
    OA_AUTO(oa_recording) recording = NULL;
    const char *path = write_file("calls.jsonl", (fuzz_input){oa__buffer_text(&text), text.length});
    if (!accepted(oa_recording_open(path, OA_RECORDING_REPLAY, &recording, ERR)))
        return;
    OA_AUTO(oa_pipeline) replaying = load_pipeline(recording);
    if (replaying)
        oa_value_free(start(replaying, LITERAL(greeting)));
}

static void compare_evaluations(fuzz_input edits, size_t choice) {
    OA_AUTO(oa_value) edited = oa_value_ref(real_evaluation);
    OA_AUTO(oa_value) diff = NULL;
    OA_AUTO(oa_value) xml = NULL;
    apply_edits(&edited, edits);
    OA_AUTO(oa_value) both = oa_value_pack("[v, v]", edited, real_evaluation);
    accepted(
        oa_eval_diff(oa_value_at(both, choice % 2), oa_value_at(both, 1 - choice % 2), &diff, ERR));
    accepted(oa_eval_rank(&both, ERR));
    accepted(oa_eval_to_junit(both, &xml, ERR));
}

static void evaluate_cases(fuzz_input cases, size_t choice) {
    oa_value_free(evaluate(cases));
}

void fuzz(fuzz_input input) {
    static void (*const uses[])(fuzz_input, size_t) = {receive_mcp_message,  converse,
                                                       read_fork_and_resume, replay,
                                                       compare_evaluations,  evaluate_cases};
    if (!store)
        prepare();
    is_edited = false;
    fuzz_input choices = take_line(&input);
    uses[digit_at(choices, 0) % OA__COUNT(uses)](input, digit_at(choices, 1));
}
