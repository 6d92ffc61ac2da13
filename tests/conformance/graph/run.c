/* Compiles a case's graph, invokes it as often as the case says, and checks each run. */
#include "parts.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <time.h>

#define MAX_RUNS 32

static oa_graph *graph;
static const oa_error *compile_error;
static graph_run runs[MAX_RUNS];
static atomic_size_t started_runs;
static bool error_was_taken;

oa_graph *case_graph(void) {
    return graph;
}

size_t run_count(void) {
    return started_runs;
}

const graph_run *run_at(size_t index) {
    static const graph_run none;
    return index < started_runs ? &runs[index] : &none;
}

const graph_run *last_run(void) {
    return run_at(started_runs - 1);
}

const oa_value *last_state(void) {
    return last_run()->outcome ? oa_outcome_state(last_run()->outcome) : NULL;
}

const char *of_run(const char *name) {
    return text_of("run %zu: %s", run_count(), name);
}

static const oa_error *last_error(void) {
    return graph ? last_run()->error : compile_error;
}

const oa_error *take_error(void) {
    error_was_taken = true;
    return last_error();
}

/* The next directive that the case uses, with its argument. */
static const case_directive *next_directive(size_t *cursor, const fx **argument) {
    for (const case_directive *found; (found = registry_next("case_directive", cursor));) {
        *argument = *found->name ? fx_get(fx_case(), found->name) : fx_case();
        if (*argument && (!*found->name || found == FIND(case_directive, found->name)))
            return found;
    }
    return NULL;
}

/* Calls one hook of every such directive. Its arguments may name `argument`. */
#define CALL_DIRECTIVES(hook, ...)                                                       \
    do {                                                                                 \
        size_t cursor = 0;                                                               \
        const fx *argument = NULL;                                                       \
        for (const case_directive *found; (found = next_directive(&cursor, &argument));) \
            if (found->hook)                                                             \
                found->hook(__VA_ARGS__);                                                \
    } while (0)

static void prepare_case(void) {
    CALL_DIRECTIVES(prepare, argument);
}

static void attach_to_graph(void) {
    CALL_DIRECTIVES(attach, graph, argument);
}

oa_graph *compile_case(const fx *spec) {
    prepare_case();
    oa_builder *builder = build_graph(outer_graph(), NULL);
    compile_unused_subgraphs();
    CALL_DIRECTIVES(build, builder, argument);
    oa_error *err = NULL;
    if (compile_graph(builder, &graph, &err) == OA_OK) {
        attach_to_graph();
        return graph;
    }
    compile_error = keep_error(err);
    fx_get(spec, "initial_state");
    check_run(spec);
    return NULL;
}

uint64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t drain_timeout_ms(const fx *drain) {
    const fx *seconds = fx_get(drain, "timeout_seconds");
    return fx_kind(seconds) == OA_KIND_NULL ? OA_UNLIMITED : (uint64_t)(fx_float(seconds) * 1000);
}

const oa_value *drain_summary(oa_status status, size_t undelivered) {
    if (status != OA_OK && status != OA_ERR_TIMEOUT)
        give_up(NULL, "a drain failed: %s", oa_status_name(status));
    return PACK("{s:b, s:I}", "timeout_reached", status == OA_ERR_TIMEOUT, "undelivered_count",
                (int64_t)undelivered);
}

void record_drain(uint64_t started_ms, uint64_t timeout_ms) {
    if (timeout_ms != OA_UNLIMITED)
        record("drains", integer((int64_t)(now_ms() - started_ms) - (int64_t)timeout_ms));
}

/* A setting of the run, which may also stand in its `invoke` or `invoke_with`. */
static const fx *setting(const fx *spec, const char *key) {
    const fx *nested = fx_get(fx_get(spec, fx_get(spec, "invoke") ? "invoke" : "invoke_with"), key);
    return nested ? nested : fx_get(spec, key);
}

/* One that a run of `invocations` takes from the case if it has none of its own. */
static const fx *shared_setting(const fx *spec, const char *key) {
    const fx *own = setting(spec, key);
    return own || last_run()->resumed ? own : setting(fx_case(), key);
}

/* A placeholder such as <from previous suspended outcome> means the last run that began. */
static const char *resume_id(const fx *spec) {
    const char *id = fx_string(setting(spec, "resume_invocation"));
    if (fx_bool(fx_get(spec, "from_seeded_record")))
        return SEEDED_RUN_ID;
    if (!fx_bool(fx_get(spec, "from_first_run")) && (!id || *id != '<'))
        return id;
    for (size_t i = run_count(); i-- > 0;)
        if (runs[i].invocation_id)
            return runs[i].invocation_id;
    give_up(spec, "there is no run to resume");
}

static oa_invoke_options read_options(const fx *spec, const char *resume) {
    const fx *correlation_id = shared_setting(spec, "caller_correlation_id");
    oa_invoke_options options = {
        .metadata = fx_value(shared_setting(spec, "caller_metadata")),
        .invocation_id = fx_string(shared_setting(spec, "caller_invocation_id")),
        .correlation_id =
            fx_string(correlation_id ? correlation_id : setting(spec, "correlation_id")),
        .session_id = fx_string(shared_setting(spec, "session_id")),
        .resume = resume,
        .signal = fx_value(setting(spec, "signal_payload"))};
    CALL_DIRECTIVES(invoke, &options, argument);
    return options;
}

static void free_outcome(void *outcome) {
    oa_outcome_free(outcome);
}

static void drain(graph_run *run) {
    uint64_t timeout_ms = drain_timeout_ms(setting(run->spec, "drain"));
    uint64_t started_ms = now_ms();
    size_t undelivered = 0;
    oa_status status = oa_graph_drain(graph, timeout_ms, &undelivered, NULL);
    record_drain(started_ms, timeout_ms);
    run->drain = drain_summary(status, undelivered);
    CALL_DIRECTIVES(settle, argument);
}

void begin_run(const fx *spec, bool resumed) {
    if (run_count() == MAX_RUNS)
        give_up(spec, "there are more than %d runs", MAX_RUNS);
    runs[run_count()] = (graph_run){.spec = spec, .resumed = resumed};
    started_runs++;
    error_was_taken = false;
    fx_string(fx_get(spec, "name"));
    fx_string(fx_get(spec, "description"));
}

const graph_run *end_run(const oa_outcome *outcome, const oa_error *error) {
    graph_run *run = &runs[run_count() - 1];
    run->error = error;
    if (outcome) {
        run->outcome = outcome;
        run->invocation_id = oa_outcome_invocation_id(outcome);
        run->correlation_id = oa_outcome_correlation_id(outcome);
    }
    drain(run);
    return run;
}

const graph_run *invoke_case(const fx *spec) {
    const char *resume = resume_id(spec);
    begin_run(spec, resume != NULL);
    oa_invoke_options options = read_options(spec, resume);
    const oa_value *input = fx_value(shared_setting(spec, "initial_state"));
    oa_outcome *outcome = NULL;
    oa_error *err = NULL;
    oa_status status = oa_graph_invoke(graph, input, &options, &outcome, &err);
    keep_error(err);
    defer(free_outcome, outcome);
    return end_run(outcome, status == OA_OK || status == OA_ERR_SUSPENDED ? NULL : err);
}

/* Whether a key that stands beside `expected` is an assertion too. */
static bool is_assertion(const char *key) {
    static const char *const globs[] = {"expected_*", "first_run_expected_*", "*_assertions",
                                        "loaded_*"};
    for (size_t i = 0; i < COUNT(globs); i++)
        if (fnmatch(globs[i], key, 0) == 0)
            return true;
    return false;
}

void check_run(const fx *spec) {
    FX_EACH (entry, spec) {
        if (same(fx_key(entry), "expected") || same(fx_key(entry), "first_run_expected"))
            check_assertions(entry);
        else if (is_assertion(fx_key(entry)))
            check_assertion(entry);
    }
    if (last_error() && !error_was_taken)
        complain(spec, "failed unexpectedly: %s", oa_error_summary(last_error()));
    if (last_run()->outcome && oa_outcome_suspension(last_run()->outcome) && !error_was_taken)
        complain(spec, "suspended unexpectedly");
}

static void run_once(const fx *spec) {
    const graph_run *run = invoke_case(spec);
    const fx *crash = run->resumed ? NULL : fx_get(fx_case(), "crash_injection");
    if (crash && !(has_crashed() && take_error()))
        complain(crash, "the run did not stop there");
    check_run(spec);
}

static void run_invocations(const fx *spec) {
    const fx *invocations = fx_get(spec, "invocations");
    const fx *times = fx_kind(invocations) == OA_KIND_INT ? invocations : fx_get(spec, "run_count");
    for (int64_t i = 0; i < fx_int(fx_get(spec, "populate_checkpointer_via_runs")); i++) {
        OA_AUTO(oa_outcome) outcome = NULL;
        MUST(oa_graph_invoke(graph, NULL, NULL, &outcome, WHY));
    }
    if (fx_kind(invocations) == OA_KIND_LIST) {
        FX_EACH (invocation, invocations)
            run_once(invocation);
        check_run(spec);
    } else if (invocations) {
        for (int64_t i = 0; i < fx_int(times); i++)
            invoke_case(spec);
        check_run(spec);
    } else {
        for (int64_t i = 0; i < (times ? fx_int(times) : 1); i++)
            run_once(spec);
    }
}

void run_graph_case(const fx *spec) {
    if (!compile_case(spec))
        return;
    fx_get(spec, "initial_state");
    /* A case that wraps its graph in `graph` is only compiled, unless it expects something of a
     * run. */
    if (fx_get(spec, "graph") && !fx_get(spec, "expected"))
        check_run(spec);
    else if (!fx_get(spec, "seeded_record"))
        run_invocations(spec);
    if (fx_get(spec, "resume"))
        run_once(fx_get(spec, "resume"));
}

REGISTER(driver, NULL, {"graph-engine", run_graph_case}, {"pipeline-utilities", run_graph_case},
         {"sessions", run_graph_case}, {"suspension", run_graph_case},
         {"conformance-adapter", run_graph_case});
