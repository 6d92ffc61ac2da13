/* Asks a person before a tool runs, for agents and `tool` nodes. The question is a suspension and
 * the answer is its signal, so it assumes a step that can suspend and will run again. */
#include "tool/approval.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "tool/tool.h"

#include <string.h>

enum {
    ID_BYTES = 12,
    ID_SIZE = sizeof OA_APPROVAL_PREFIX + 2 * (size_t)ID_BYTES
};

oa_status oa__request_digest(const oa_value *tool, const oa_tool_request *request,
                             uint8_t digest[OA__SHA256_BYTES], oa_error **err) {
    OA__BUFFER(call);
    oa__buffer_append_string(&call, request->call_id);
    oa__json_write(&call, oa_value_get(tool, "name"), 0);
    oa__json_write(&call, request->arguments, OA_JSON_SORTED);
    OA_TRY(oa__buffer_check(&call, err));
    oa__sha256(call.bytes, call.length, digest);
    return OA_OK;
}

/* The id covers what the person was shown. If an edited pipeline would now make another call at
 * this step, the old answer does not fit it, and the question is put again. */
static oa_status write_signal_id(const oa_value *tool, const oa_tool_request *request,
                                 char id[ID_SIZE], oa_error **err) {
    uint8_t digest[OA__SHA256_BYTES];
    OA_TRY(oa__request_digest(tool, request, digest, err));
    memcpy(id, OA_APPROVAL_PREFIX, sizeof OA_APPROVAL_PREFIX);
    oa__hex_encode(digest, ID_BYTES, id + strlen(OA_APPROVAL_PREFIX));
    return OA_OK;
}

/* With an `$id`, references in the parameters still start from their own root. */
static oa_value *answer_schema(const char *id, const oa_value *parameters) {
    oa_value *embedded = oa_value_ref(parameters);
    if (oa_value_kind(parameters) == OA_KIND_MAP && !oa__field(parameters, "$id"))
        oa__map_put(&embedded, "$id", oa_value_new_string("arguments"));
    return oa_value_pack(
        "{s:{s:{s:s}, s:{s:[ss]}, s:{s:[ss]}, s:{s:[ss], s:{s:s}, s:t}}, s:[ss], s:b}",
        "properties", "signal_id", "const", id, "decision", "enum", "approve", "deny", "reason",
        "type", "string", "null", "arguments", "type", "object", "null", "if", "type", "object",
        "then", embedded, "required", "signal_id", "decision", "additionalProperties", false);
}

/* Only the scalar entries of a suspension's metadata are exported, so the arguments are not. */
static oa_status ask(const oa_tool *tool, const oa_tool_request *request, const char *id,
                     oa_error **err) {
    OA_AUTO(oa_value) parameters = NULL;
    OA_TRY(oa__policy_editable(tool, request->arguments, &parameters, err));
    OA_AUTO(oa_value) schema = answer_schema(id, parameters);
    OA_AUTO(oa_value) metadata =
        oa_value_pack("{s:v, s:v}", "tool", oa_value_get(tool->description, "name"), "arguments",
                      request->arguments);
    OA_AUTO(oa_value) denial =
        oa_value_pack("{s:s, s:s, s:s}", "signal_id", id, "decision", "deny", "reason",
                      "nobody approved the call before the request expired");
    if (!schema || !metadata || !denial)
        return oa__nomem(err);
    oa_suspend_options options = {.metadata = metadata,
                                  .schema = schema,
                                  .mark_node_completed = OA_OFF,
                                  .merge_signal = OA_OFF,
                                  .expires_s = tool->policy ? tool->policy->expires_s : 0,
                                  .expired_signal = denial};
    return oa_step_suspend(request->step, id, &options, err);
}

oa_status oa__approval_seek(const oa_tool *tool, const oa_tool_request *request, bool required,
                            const oa_value **answer, oa_error **err) {
    const oa_value *signal = oa_step_signal(request->step);
    *answer = NULL;
    /* An answer counts even if the tool has since stopped needing one. */
    if (!required && !signal)
        return OA_OK;
    char id[ID_SIZE];
    OA_TRY(write_signal_id(tool->description, request, id, err));
    if (oa__field_is(signal, "signal_id", id))
        *answer = signal;
    return required && !*answer ? ask(tool, request, id, err) : OA_OK;
}
