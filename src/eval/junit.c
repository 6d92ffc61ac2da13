/* oa_eval_to_junit(): writes evaluations as JUnit XML, for a CI server to show. A suite has a test
 * for each case and one for each failure of the gate. A case fails only in a check that fails the
 * gate, so the report and the exit status agree.
 * Ids, outputs and reasons are anyone's text, so all of it passes through put_text(). */
#include "base/text.h"
#include "base/value/builders.h"
#include "eval/results.h"
#include "eval/statistics.h"

#include <openarmature/eval.h>

#include <inttypes.h>
#include <math.h>

typedef struct suite {
    const oa_value *name, *definitions, *gate_failures;
    oa__buffer tests;
    size_t count, failures, errors;
} suite;

static void suite_clear(suite *self) {
    oa__buffer_free(&self->tests);
}

/* It serves in an element or an attribute. XML has no way to write most control characters. */
static void put_text(oa__buffer *xml, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t character = oa__utf8_next(text, &at);
        switch (character) {
        case '&':
        case '<':
        case '>':
        case '"':
        case '\t':
        case '\n':
        case '\r': oa__buffer_format(xml, "&#%" PRIu32 ";", character); break;
        case 0xFFFE:
        case 0xFFFF: oa__utf8_append(xml, 0xFFFD); break;
        default: oa__utf8_append(xml, character < ' ' ? 0xFFFD : character);
        }
    }
}

/* A string as it is, and anything else as JSON. */
static void put_value(oa__buffer *xml, const char *before, const oa_value *value) {
    if (!value)
        return;
    OA_AUTO(oa_value) text = oa_value_string(value) ? oa_value_ref(value) : oa__json_text(value, 0);
    xml->failed |= !text;
    oa__buffer_append_string(xml, before);
    put_text(xml, oa_value_string(text), oa_value_count(text));
}

static void begin_test(suite *self, const char *prefix, const oa_value *name, double seconds) {
    self->count++;
    put_value(&self->tests, "    <testcase classname=\"", self->name);
    oa__buffer_format(&self->tests, "\" name=\"%s", prefix);
    put_value(&self->tests, "", name);
    oa__buffer_append_string(&self->tests, "\" time=\"");
    oa__text_append_float(&self->tests, round(seconds * 1000) / 1000);
    oa__buffer_append_string(&self->tests, "\">");
}

static bool falls_short(const oa_value *entry) {
    return oa_value_float(oa_value_get(entry, "score")) < 1 - OA__SAME_SCORE;
}

static void put_run(oa__buffer *xml, const oa_value *result) {
    const oa_value *checks = oa_value_get(result, "checks");
    put_value(xml, "run ", oa_value_get(result, "run_id"));
    put_value(xml, ": ", oa_value_get(result, "status"));
    put_value(xml, ": ", oa_value_get(oa_value_get(result, "error"), "message"));
    for (size_t i = 0; oa_value_key_at(checks, i); i++) {
        const oa_value *entry = oa_value_at(checks, i);
        if (!falls_short(entry))
            continue;
        put_value(xml, "\n", oa_value_key_at(checks, i));
        put_value(xml, ": ", oa_value_get(entry, oa__field(entry, "error") ? "error" : "score"));
        put_value(xml, ", expected ", oa_value_get(entry, "expected"));
        put_value(xml, ", got ", oa_value_get(entry, "actual"));
        put_value(xml, ": ", oa_value_get(entry, "reason"));
    }
    put_value(xml, "\noutput: ", oa_value_get(result, "output"));
    oa__buffer_append_byte(xml, '\n');
}

static bool fails_gate(const suite *self, const oa_value *check) {
    for (size_t i = 0; i < oa_value_count(self->gate_failures); i++)
        if (oa_value_equal(oa_value_get(oa_value_at(self->gate_failures, i), "check"), check))
            return true;
    return false;
}

/* A shortfall that the gate allows is only the test's output. */
static void put_case(suite *self, const oa_value *runs) {
    OA__BUFFER(missed);
    bool has_error = false;
    bool has_shortfall = false;
    double seconds = 0;
    for (size_t i = 0; i < oa_value_count(runs); i++) {
        seconds += oa_value_float(oa_value_get(oa_value_at(runs, i), "seconds"));
        has_shortfall |= oa__field_is(oa_value_at(runs, i), "status", "failed");
    }
    for (size_t i = 0; i < oa_value_count(self->definitions); i++) {
        const oa_value *check = oa_value_key_at(self->definitions, i);
        oa__case_score score = oa__case_score_of(runs, check, SIZE_MAX);
        if (score.lowest >= 1 - OA__SAME_SCORE)
            continue;
        has_shortfall = true;
        has_error |= score.errors > 0;
        if (score.errors > 0 || fails_gate(self, check))
            put_value(&missed, missed.length ? ", " : "", check);
    }
    self->tests.failed |= missed.failed;
    begin_test(self, "", oa__case_id(runs), seconds);
    if (has_shortfall) {
        const char *element = has_error ? "error" : missed.length ? "failure" : "system-out";
        oa__buffer_format(&self->tests, "<%s", element);
        if (missed.length) {
            ++*(has_error ? &self->errors : &self->failures);
            oa__buffer_format(&self->tests, " message=\"%s\"", missed.bytes);
        }
        oa__buffer_append_byte(&self->tests, '>');
        for (size_t i = 0; i < oa_value_count(runs); i++)
            put_run(&self->tests, oa_value_at(runs, i));
        oa__buffer_format(&self->tests, "</%s>", element);
    }
    oa__buffer_append_string(&self->tests, "</testcase>\n");
}

static void put_gate_failure(suite *self, const oa_value *failure) {
    const oa_value *check = oa__field(failure, "check");
    self->failures++;
    begin_test(self, check ? "gate: " : "gate", check, 0);
    oa__buffer_append_string(&self->tests, "<failure message=\"");
    put_value(&self->tests, "", oa_value_get(failure, "message"));
    oa__buffer_append_string(&self->tests, "\"/></testcase>\n");
}

static oa_status put_suite(oa__buffer *xml, const oa_value *evaluation, oa_error **err) {
    OA_AUTO(oa_value) cases = NULL;
    OA_TRY(oa__evaluation_check(evaluation, err));
    OA_TRY(oa__results_by_case(oa_value_get(evaluation, "results"), &cases, err));
    const oa_value *failures = oa_value_get(evaluation, "failures");
    __attribute__((cleanup(suite_clear))) suite self = {
        oa_value_get(evaluation, "name"), oa_value_get(evaluation, "definitions"), failures};
    for (size_t i = 0; i < oa_value_count(failures); i++)
        put_gate_failure(&self, oa_value_at(failures, i));
    for (size_t i = 0; i < oa_value_count(cases); i++)
        put_case(&self, oa_value_at(cases, i));
    OA_TRY(oa__buffer_check(&self.tests, err));
    put_value(xml, "  <testsuite name=\"", self.name);
    oa__buffer_format(xml, "\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n%s  </testsuite>\n",
                      self.count, self.failures, self.errors, oa__buffer_text(&self.tests));
    return OA_OK;
}

oa_status oa_eval_to_junit(const oa_value *evaluations, oa_value **out, oa_error **err) {
    *out = NULL;
    OA__BUFFER(xml);
    oa__buffer_append_string(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for (size_t i = 0; i < oa_value_count(evaluations); i++)
        OA_TRY(put_suite(&xml, oa_value_at(evaluations, i), err));
    oa__buffer_append_string(&xml, "</testsuites>\n");
    return oa__buffer_to_value(&xml, out, err);
}
