/* Assertions about OpenTelemetry spans, log records and measurements. */
#include "telemetry.h"

#include <regex.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"
#define INVOCATION OA "invocation"
#define TREE (MATCH_UNORDERED | MATCH_TYPED)

const oa_value *attribute(const oa_value *span, const char *key) {
    return oa_value_get(oa_value_get(span, "attributes"), key);
}

const oa_value *attributes_of(const oa_value *spans, const char *key) {
    return pluck(spans, text_of("attributes/%s", key));
}

const oa_value *roots_of(const oa_value *spans) {
    const oa_value *roots = PACK("[]");
    const oa_value *ids = pluck(spans, "span_id");
    /* An orphan counts as a root, so that it cannot go unnoticed. */
    EACH (span, spans)
        if (!contains(ids, oa_value_get(span, "parent_span_id")))
            push(&roots, span);
    return roots;
}

const oa_value *children_of(const oa_value *spans, const oa_value *parent) {
    return where(where(spans, "parent_span_id", oa_value_get(parent, "span_id")), "trace_id",
                 oa_value_get(parent, "trace_id"));
}

const oa_value *of_last_run(const oa_value *spans) {
    return where(spans, "run", integer((int64_t)run_count() - 1));
}

const oa_value *uncapped(const oa_value *span, const char *marker) {
    EACH (twin, where(recorded(UNCAPPED_SPANS), "span_id", oa_value_get(span, "span_id")))
        if (attribute(twin, marker))
            return twin;
    return NULL;
}

static bool fits_pattern(const char *text, const fx *pattern) {
    regex_t regex;
    if (regcomp(&regex, fx_string(pattern), REG_EXTENDED | REG_NOSUB) != 0)
        give_up(pattern, "is not a regular expression");
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static bool is_prefix_and_marker(const oa_value *text, const oa_value *full) {
    const char *marker = text_of("…[truncated, %zu bytes total]", oa_value_count(full));
    size_t kept = oa_value_count(text) - strlen(marker);
    return oa_value_count(text) > strlen(marker) && kept < oa_value_count(full) &&
           same(oa_value_string(text) + kept, marker) &&
           memcmp(oa_value_string(text), oa_value_string(full), kept) == 0;
}

/* A split sequence became U+FFFD when the span was recorded. */
bool is_truncated(const fx *expected, const oa_value *text, const oa_value *full) {
    const char *bytes = oa_value_string(text);
    const oa_value *observed =
        PACK("{s:b, s:b}", "utf8_valid", bytes && !strstr(bytes, REPLACEMENT_CHARACTER),
             "prefix_of_full_serialization", bytes && is_prefix_and_marker(text, full));
    FX_EACH (entry, expected) {
        bool holds;
        if (same(fx_key(entry), "max_bytes"))
            holds = bytes && (int64_t)oa_value_count(text) <= fx_int(entry);
        else if (same(fx_key(entry), "marker_pattern"))
            holds = bytes && fits_pattern(bytes, entry);
        else
            holds = matches(entry, oa_value_get(observed, fx_key(entry)), 0, NULL);
        if (!holds)
            return mismatch(entry, text);
    }
    return true;
}

bool names_implementation(const fx *expected, const oa_value *holder) {
    return fx_is(fx_get(expected, "harness_parameterized"), "implementation_name") &&
           fx_bool(fx_get(expected, "non_empty_string")) &&
           same(oa_value_string(oa_value_get(holder, fx_key(expected))), "openarmature-c");
}

static bool has_attributes(const fx *expected, const oa_value *span) {
    FX_EACH (key, expected)
        if (!attribute(span, fx_string(key)))
            return false;
    return true;
}

static bool attributes_parse(const fx *expected, const oa_value *span) {
    FX_EACH (entry, expected) {
        const char *json = oa_value_string(attribute(span, fx_key(entry)));
        if (!json || !matches(entry, from_json(json), MATCH_EXACT, NULL))
            return false;
    }
    return true;
}

static bool attributes_truncated(const fx *expected, const oa_value *span) {
    const oa_value *twin = uncapped(span, OA "correlation_id");
    FX_EACH (entry, expected)
        if (!is_truncated(entry, attribute(span, fx_key(entry)), attribute(twin, fx_key(entry))))
            return false;
    return true;
}

static bool attributes_lack_image(const fx *expected, const oa_value *span) {
    enum {
        PREFIX_BYTES = 64
    };
    const char *image = oa_value_string(last_of(recorded("synthetic_images")));
    FX_EACH (entry, expected) {
        const char *text = oa_value_string(attribute(span, fx_key(entry)));
        if (!fx_is(fx_get(entry, "forbidden_substring_kind"), "synthetic_base64_prefix") ||
            !image || !text || strstr(text, text_of("%.*s", PREFIX_BYTES, image)))
            return false;
    }
    return true;
}

static const match_rule span_rules[] = {
    {"children", TREE},
    {"span_tree", TREE},
    {OA "implementation.name", 0, names_implementation},
    {"attributes_present", 0, has_attributes},
    {"attribute_parses_as_*", 0, attributes_parse},
    {"attribute_truncation", 0, attributes_truncated},
    {"attribute_does_not_contain", 0, attributes_lack_image},
    {0},
};

static const oa_value *trees(const oa_value *tops, const oa_value *spans) {
    const oa_value *list = PACK("[]");
    EACH (span, tops) {
        const oa_value *node = span;
        const oa_value *links = PACK("[]");
        EACH (link, oa_value_get(span, "links"))
            push(&links, PACK("{s:v}", "target_trace_id", oa_value_get(link, "trace_id")));
        const oa_value *exceptions =
            where(oa_value_get(span, "events"), "name", string("exception"));
        put(&node, "status_description", oa_value_get(span, "status_message"));
        put(&node, "exception_recorded", boolean(oa_value_count(exceptions) == 1));
        put(&node, "exception", dig(exceptions, "0/attributes"));
        put(&node, "links", links);
        put(&node, "link_count", count_of(links));
        put(&node, "children", trees(children_of(spans, span), spans));
        push(&list, node);
    }
    return list;
}

static const oa_value *forest(const oa_value *spans) {
    return trees(roots_of(spans), spans);
}

static const oa_value *spans_now(void) {
    return of_last_run(recorded(OTEL_SPANS));
}

static const oa_value *span_tree(const fx *expected) {
    (void)expected;
    return forest(spans_now());
}

static const oa_value *global_tree(const fx *expected) {
    (void)expected;
    return forest(global_spans());
}

static const oa_value *trace_of(const oa_value *id) {
    return PACK("{s:v, s:v}", "trace_id", id, "span_tree",
                forest(where(spans_now(), "trace_id", id)));
}

static const oa_value *traces(const fx *expected) {
    (void)expected;
    const oa_value *list = PACK("[]");
    EACH (id, distinct(pluck(spans_now(), "trace_id")))
        push(&list, trace_of(id));
    return list;
}

static const oa_value *parent_trace(const fx *expected) {
    (void)expected;
    return trace_of(string(oa_outcome_trace_id(last_run()->outcome)));
}

static void detached_trace_count(const fx *expected) {
    expect(expected, integer((int64_t)oa_value_count(traces(NULL)) - 1));
    expect(expected, integer((int64_t)oa_value_count(langfuse_traces()) - 1));
}

/* Each observer that the case declares is the one OpenTelemetry observer. */
static void spans_by_observer(const fx *expected) {
    const oa_value *roots = span_tree(NULL);
    FX_EACH (root, expected)
        expect_with(root, oa_value_count(roots) == 1 ? last_of(roots) : roots, MATCH_TYPED,
                    span_rules);
}

static const oa_value *invocation_count(const fx *expected) {
    (void)expected;
    return count_of(where(recorded(OTEL_SPANS), "name", string(INVOCATION)));
}

static const oa_value *invocation_id(const fx *expected) {
    (void)expected;
    return attribute(last_of(spans_now()), OA "invocation_id");
}

static const oa_value *llm_spans(void) {
    return where(spans_now(), "name", string(OA "llm.complete"));
}

static const oa_value *llm_span_attributes(const fx *expected) {
    if (oa_value_count(llm_spans()) != 1)
        complain(expected, "there is not exactly one LLM span");
    return dig(llm_spans(), "0/attributes");
}

static void llm_span_attributes_absent(const fx *expected) {
    FX_EACH (key, expected)
        if (oa_value_get(llm_span_attributes(expected), fx_string(key)))
            complain(key, "is on the span");
}

static const oa_value *no_llm_span(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(llm_spans()) == 0);
}

static const oa_value *no_spans(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded(OTEL_SPANS)) == 0);
}

static const oa_value *no_edge_spans(const fx *expected) {
    (void)expected;
    bool only_nodes = true;
    EACH (span, spans_now())
        only_nodes &= attribute(span, OA "node.name") || attribute(span, OA "invocation_id");
    return boolean(only_nodes);
}

static const oa_value *none_of_ours_on_global(const fx *expected) {
    (void)expected;
    const oa_value *spans = global_spans();
    return boolean(oa_value_count(spans) ==
                   oa_value_count(where(spans, "span_id", string(EXTERNAL_SPAN_ID))));
}

static bool is_left_to_caller(const fx *expected, const oa_value *holder) {
    (void)expected, (void)holder;
    return true;
}

/* A match binds tokens, so each record is tried against the entry until `enough` of them fit. */
static int64_t count_log_records(const fx *entry, int64_t enough) {
    static const match_rule rules[] = {{"count", .test = is_left_to_caller}, {0}};
    int64_t count = 0;
    fx_value(entry);
    EACH (log, recorded(LOG_RECORDS))
        count += count < enough && matches(entry, log, 0, rules);
    return count;
}

/* Each entry says that some record fits it, or with `count` how many do. */
static void log_records(const fx *expected) {
    FX_EACH (entry, expected) {
        if (fx_get(entry, "count"))
            expect(fx_get(entry, "count"), integer(count_log_records(entry, INT64_MAX)));
        else if (count_log_records(entry, 1) == 0)
            complain(entry, "no record fits, of %.1200s", json_of(recorded(LOG_RECORDS)));
    }
}

static void log_records_absent(const fx *expected) {
    FX_EACH (entry, expected)
        if (count_log_records(entry, 1) > 0)
            complain(entry, "a record fits");
}

static const oa_value *llm_span_list(const fx *expected) {
    (void)expected;
    return llm_span_entries(spans_now());
}

static const oa_value *metrics(const fx *expected) {
    (void)expected;
    return recorded(MEASUREMENTS);
}

static const match_rule metric_rules[] = {{"dimensions", MATCH_EXACT}, {0}};

/* A run's spans in order, with all that is deterministic about them. */
static const oa_value *stable_content(const oa_value *run, const oa_value *ignored) {
    const oa_value *spans = where(recorded(OTEL_SPANS), "run", run);
    const oa_value *content = PACK("[]");
    EACH (span, spans) {
        oa_value *attributes = oa_value_ref(oa_value_get(span, "attributes"));
        EACH (key, ignored)
            MUST(oa_value_remove(&attributes, oa_value_string(key), WHY));
        push(&content,
             PACK("[v, v, t, v]", oa_value_get(span, "name"), oa_value_get(span, "status"),
                  attributes, pluck(children_of(spans, span), "name")));
    }
    return content;
}

static void determinism(const fx *expected) {
    const oa_value *runs = fx_value(fx_get(expected, "compare_runs"));
    const oa_value *ignored = fx_value(fx_get(expected, "ignore_attributes"));
    const oa_value *first = stable_content(oa_value_at(runs, 0), ignored);
    expect(fx_get(expected, "compare"), PACK("[s, s, s, s]", "span_tree_structure", "span_names",
                                             "span_status", "span_attributes_excluding_ignored"));
    expect(fx_get(expected, "require_equal"),
           boolean(oa_value_count(first) > 0 &&
                   oa_value_equal(first, stable_content(oa_value_at(runs, 1), ignored))));
}

// clang-format off
REGISTER(assertion, NULL,
    {"span_tree", span_tree, TREE, span_rules},
    {"otel_spans", .check = spans_by_observer},
    {"log_records", .check = log_records},
    {"log_records_absent", .check = log_records_absent});

REGISTER(assertion, "observability",
    {"span_tree_private", span_tree, TREE, span_rules},
    {"span_tree_global", global_tree, TREE, span_rules},
    {"traces", traces, MATCH_UNORDERED, span_rules},
    {"parent_trace", parent_trace, 0, span_rules},
    {"detached_trace_count", .check = detached_trace_count},
    {"invocation_count", invocation_count},
    {"invocation_id", invocation_id},
    {"llm_spans", llm_span_list, MATCH_TYPED},
    {"llm_span_attributes", llm_span_attributes, MATCH_TYPED},
    {"llm_span_attributes_absent", .check = llm_span_attributes_absent},
    {"no_llm_provider_span", no_llm_span},
    {"no_spans_emitted", no_spans},
    {"no_edge_spans", no_edge_spans},
    {"no_openarmature_spans_on_global", none_of_ours_on_global},
    {"metrics", metrics, MATCH_UNORDERED, metric_rules},
    {"determinism_check", .check = determinism});
// clang-format on
