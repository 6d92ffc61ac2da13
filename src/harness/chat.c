/* Checks a chat message and runs it as a turn (harness-chat §3 to §6). Hosts and `oa serve` call
 * it. The graph must have a field for the messages. */
#include "harness/harness.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "llm/message.h"

oa_status oa_message_check(const oa_value *message, oa_error **err) {
    OA_AUTO(oa_error) fault = NULL;
    oa_status status = oa__message_check(message, &fault);
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status ? oa__nomem(err) : OA_OK;
    return oa__fail_as(err, "chat_message_shape_invalid", NULL, "the message is malformed: %s",
                       oa_error_summary(fault));
}

static oa_status check_fit(const oa_harness *harness, const oa_invoke_options *options,
                           oa_error **err) {
    const oa_value *fields = oa_value_get(oa_graph_describe(harness->graph), "fields");
    const oa_value *history = oa_value_get(fields, "messages");
    if (!history || oa__field_is(history, "reducer", "last_write_wins"))
        return oa_fail(err, OA_ERR_INVALID,
                       "a chat needs the field \"messages\", with the reducer append");
    if (oa__harness_is_stateless(harness))
        return oa__fail_as(err, "harness_path_classification_ambiguous", NULL,
                           "a chat needs sessions, and the harness is stateless");
    if (options->resume || options->signal || options->signals || options->signal_id)
        return oa__fail_as(err, "harness_path_classification_ambiguous", NULL,
                           "a message cannot continue a run: dispatch the signal instead");
    return OA_OK;
}

static oa_status send_message(oa_harness *harness, const char *session_id, const oa_value *message,
                              oa_invoke_options options, oa_turn *turn, oa_error **err) {
    OA_TRY(check_fit(harness, &options, err));
    OA_TRY(oa_message_check(message, err));
    /* The engine loads the session, and puts the input through the field's reducer. */
    OA_AUTO(oa_value) input = oa_value_pack("{s:[v]}", "messages", message);
    OA_TRY(oa__made(input, err));
    options.session_id = session_id;
    turn->path = OA_PATH_EXISTING_SESSION;
    oa_status status = oa__harness_run(harness, turn, input, options, err);
    if (oa_value_count(oa_value_get(turn->first_state, "messages")) == 1)
        turn->path = OA_PATH_NEW_SESSION;
    return status;
}

oa_status oa_harness_send_sized(oa_harness *harness, const char *session_id,
                                const oa_value *message, const oa_invoke_options *options,
                                size_t size, oa_turn **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_turn) turn = OA__NEW(oa_turn);
    OA_TRY(oa__made(turn, err));
    OA_AUTO(oa_error) error = NULL;
    oa_invoke_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, &error);
    if (status == OA_OK)
        status = send_message(harness, session_id, message, known, turn, &error);
    return oa__turn_finish(harness, &turn, status, error, out, err);
}
