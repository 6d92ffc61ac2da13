/* The driver, assertions and invariants of retrieval-provider cases, each of which makes one call.
 */
#include "retrieval/calls.h"

static size_t request_count(void) {
    return mock_server_count(retrieval_server());
}

static const mock_request *request_at(size_t index) {
    return mock_server_request(retrieval_server(), index);
}

static size_t reply_count(void) {
    return fx_count(fx_get(fx_case(), "mock_embedding")) +
           fx_count(fx_get(fx_case(), "mock_rerank"));
}

static void run_retrieval_case(const fx *spec) {
    run_graph_case(spec);
    if (request_count() != reply_count())
        complain(spec, "the server had %zu requests for %zu replies", request_count(),
                 reply_count());
}

REGISTER(driver, NULL, {"retrieval-provider", run_retrieval_case});

/* ---- What was sent. ---- */

static const oa_value *wire_request(const fx *expected) {
    const oa_value *bodies = PACK("[]");
    for (size_t i = 0; i < request_count(); i++)
        push(&bodies, from_json(request_at(i)->body));
    return fx_kind(expected) == OA_KIND_MAP && request_count() == 1 ? last_of(bodies) : bodies;
}

static void check_absent_keys(const fx *keys) {
    if (request_count() == 0)
        complain(keys, "there was no request");
    for (size_t i = 0; i < request_count(); i++)
        FX_EACH (key, keys)
            if (oa_value_get(from_json(request_at(i)->body), fx_string(key)))
                complain(key, "request %zu has this key", i);
}

static void check_headers(const fx *headers) {
    for (size_t i = 0; i < request_count(); i++)
        FX_EACH (header, headers)
            expect(header, string(mock_request_header(request_at(i), fx_key(header))));
}

static void check_url(const fx *expected) {
    for (size_t i = 0; i < request_count(); i++)
        expect(expected, string(text_of("%s%s", retrieval_base_url(), request_at(i)->target)));
}

static const oa_value *requests_made(const fx *expected) {
    (void)expected;
    return integer((int64_t)request_count());
}

/* ---- What came back. ---- */

/* The length that all the vectors have, or NULL. */
static const oa_value *common_length(const oa_value *vectors) {
    const oa_value *lengths = PACK("[]");
    EACH (vector, vectors)
        push(&lengths, count_of(vector));
    return oa_value_count(distinct(lengths)) == 1 ? last_of(lengths) : NULL;
}

/* Each field holds a response, of which a case names some keys and some derived figures. */
static const oa_value *final_state(const fx *expected) {
    (void)expected;
    const oa_value *state = last_state();
    EACH (stored, last_state()) {
        const oa_value *vectors = oa_value_get(stored, "vectors");
        const oa_value *response = stored;
        if (oa_value_kind(stored) != OA_KIND_MAP)
            continue;
        put(&response, "vectors_length", count_of(vectors));
        put(&response, "inner_vector_lengths_all_equal", common_length(vectors));
        put(&response, "results_length", count_of(oa_value_get(stored, "results")));
        put(&state, oa_value_string(oa_value_key_at(last_state(), stored_index)), response);
    }
    return state;
}

static const match_rule response_rules[] = {{"raw", MATCH_EXACT}, {"usage", MATCH_EXACT}, {NULL}};

REGISTER(assertion, "retrieval-provider",
         {"final_state", final_state, MATCH_DOCUMENT, response_rules},
         {"expected_wire_request", wire_request, MATCH_EXACT},
         {"expected_wire_request_includes", wire_request, MATCH_DOCUMENT},
         {"expected_wire_request_absent_keys", .check = check_absent_keys},
         {"expected_wire_request_count", requests_made},
         {"expected_wire_headers", .check = check_headers},
         {"expected_wire_url", .check = check_url});

/* ---- Invariants. ---- */

static const oa_value *of_call(const char *path) {
    return dig(last_of(recorded(RETRIEVAL_CALLS)), path);
}

static const oa_value *as_many_requests_as_named(const fx *expected) {
    static const char *const names[] = {"no_", "exactly_one_", "exactly_two_", "exactly_three_"};
    size_t count = request_count();
    return boolean(count < COUNT(names) &&
                   strncmp(fx_key(expected), names[count], strlen(names[count])) == 0);
}

static const oa_value *one_request(const fx *expected) {
    (void)expected;
    return boolean(request_count() == 1);
}

static const oa_value *refused_before_sending(const fx *expected) {
    (void)expected;
    return boolean(request_count() == 0 &&
                   same(oa_value_string(of_call("error")), "provider_invalid_request"));
}

static const oa_value *call_failed(const fx *expected) {
    (void)expected;
    return boolean(!is_null(of_call("error")) && is_null(of_call("response")));
}

static const oa_value *call_succeeded(const fx *expected) {
    (void)expected;
    return boolean(!is_null(of_call("response")));
}

static const oa_value *a_vector_for_each_text(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(of_call("response/vectors")) == oa_value_count(of_call("texts")));
}

static const oa_value *dimensions_agree(const fx *expected) {
    (void)expected;
    const oa_value *length = common_length(of_call("response/vectors"));
    return boolean(length && oa_value_equal(length, of_call("response/dimensions")));
}

static const oa_value *best_is_first(const fx *expected) {
    (void)expected;
    const oa_value *scores = pluck(of_call("response/results"), "relevance_score");
    bool sorted = oa_value_count(scores) > 0;
    for (size_t i = 1; i < oa_value_count(scores); i++)
        sorted &=
            oa_value_float(oa_value_at(scores, i - 1)) >= oa_value_float(oa_value_at(scores, i));
    return boolean(sorted);
}

static const oa_value *indices_are_sound(const fx *expected) {
    (void)expected;
    const oa_value *indices = pluck(of_call("response/results"), "index");
    bool sound =
        oa_value_count(indices) > 0 && oa_value_count(distinct(indices)) == oa_value_count(indices);
    EACH (index, indices)
        sound &= (uint64_t)oa_value_int(index) < oa_value_count(of_call("texts"));
    return boolean(sound);
}

static const oa_value *only_reply(void) {
    const fx *replies = fx_get(fx_case(), "mock_embedding");
    return dig(fx_peek(replies ? replies : fx_get(fx_case(), "mock_rerank")), "0/body");
}

static const oa_value *id_is_the_servers(const fx *expected) {
    (void)expected;
    const oa_value *id = oa_value_get(only_reply(), "id");
    return boolean(id && oa_value_equal(id, of_call("response/response_id")));
}

static const oa_value *raw_is_verbatim(const fx *expected) {
    (void)expected;
    return boolean(same(json_of(only_reply()), json_of(of_call("response/raw"))));
}

static const oa_value *given_extras(void) {
    return fx_peek(fx_search(fx_case(), "extras"));
}

static const oa_value *extras_were_forwarded(const fx *expected) {
    (void)expected;
    bool forwarded = request_count() == 1 && oa_value_count(given_extras()) > 0;
    EACH (value, given_extras())
        forwarded =
            forwarded &&
            oa_value_equal(value, oa_value_find(from_json(request_at(0)->body),
                                                oa_value_key_at(given_extras(), value_index)));
    return boolean(forwarded);
}

static const oa_value *prompt_name_is_the_callers(const fx *expected) {
    (void)expected;
    return boolean(request_count() == 1 &&
                   same(json_of(dig(given_extras(), "prompt_name")),
                        json_of(dig(from_json(request_at(0)->body), "prompt_name"))));
}

REGISTER(invariant, "retrieval-provider", {"exactly_*_issued", as_many_requests_as_named},
         {"no_*_request_issued", as_many_requests_as_named}, {"no_retry_loop", one_request},
         {"response_id_from_top_level_id", id_is_the_servers},
         {"malformed_value_preserved_verbatim_on_raw", raw_is_verbatim},
         {"*_rejected_pre_send", refused_before_sending},
         {"*_neither_dropped_nor_forwarded", refused_before_sending},
         {"always_managed_key_has_no_declared_absent_branch", refused_before_sending},
         {"no_error_raised_when_declared_field_absent", call_succeeded},
         {"mapping_produced_no_prompt_name", prompt_name_is_the_callers},
         {"extras_*_forwarded_untouched", extras_were_forwarded},
         {"conflicting_value_not_*", refused_before_sending},
         {"not_silently_coerced_to_search_document_default", refused_before_sending},
         {"relied_upon_default_reject_no_wire_field_to_intercept", refused_before_sending},
         {"exception_raised_out_of_*_call", call_failed}, {"no_truncated_*_returned", call_failed},
         {"*no_embedding_response_stored*", call_failed},
         {"whole_call_fails_loud_no_partial_stitch", call_failed},
         {"malformed_base64_not_truncated_or_padded", call_failed},
         {"mapping_does_not_error_on_*", call_succeeded},
         {"classification_not_rejected_pre_send", call_succeeded},
         {"clustering_not_rejected_pre_send", call_succeeded},
         {"no_provider_invalid_response_raised", call_succeeded},
         {"no_error_raised_on_malformed_extras", call_succeeded},
         {"vectors_length_matches_input_length", a_vector_for_each_text},
         {"all_vectors_same_dimensionality", dimensions_agree},
         {"dimensions_field_matches_inner_vector_length", dimensions_agree},
         {"results_*sorted_by_*", best_is_first},
         {"each_index_valid_into_input_documents", indices_are_sound},
         {"no_duplicate_index_across_stitched_results", indices_are_sound});
