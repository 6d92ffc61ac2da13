/* The public agent of agent.h, which a C program makes from a model and tools. It checks the
 * options and gives them to loop.c, which builds the graph. It assumes nothing of pipeline files,
 * whose agents use loop.c directly. */
#include "agent/agent.h"

#include "agent/loop.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "llm/message.h"

typedef struct agent {
    oa__agent_plan plan;
    oa__handoffs *handoffs;
    oa_llm *llm;
    oa_llm *summarizer;
    uint64_t history_max_tokens;
    oa_value *settings; /* {system?, config?, response_schema?, summarizer_config?} */
    oa_retry_options retry;
    oa_switch stream;
} agent;

static oa_value *message_of(const char *role, const oa_value *content) {
    return content ? oa_value_pack("{s:s, s:v}", "role", role, "content", content)
                   : oa_value_new_null();
}

static oa_status begin(const void *data, oa_step *step, oa_value **context, oa_value **new_messages,
                       oa_error **err) {
    const agent *self = data;
    OA_AUTO(oa_value) messages = oa_value_new_list();
    oa__list_push(&messages, message_of("system", oa__field_text(self->settings, "system")));
    oa__list_push(new_messages, message_of("user", oa__present(oa_step_get(step, "user"))));
    if (!messages || !*new_messages)
        return oa__nomem(err);
    OA_TRY(oa__messages_add_history(&messages, oa_step_get(step, "messages"), err));
    *context = oa_value_pack("{s:v, s:v?}", "messages", messages, "config",
                             oa_value_get(self->settings, "config"));
    const oa_value *history = oa_step_get(step, "messages");
    if (self->handoffs && oa__messages_system(history))
        oa__map_put_ref(context, "shared_system", oa_value_at(history, 0));
    return oa__made(*context, err);
}

static oa_status complete(const void *data, oa_llm_request *request, oa_value **response,
                          oa_error **err) {
    const agent *self = data;
    request->response_schema = oa_value_get(self->settings, "response_schema");
    request->retry = &self->retry;
    request->stream = self->stream;
    request->history_max_tokens = self->history_max_tokens;
    request->summarizer = self->summarizer;
    request->summarizer_config = oa_value_get(self->settings, "summarizer_config");
    return oa_llm_complete(self->llm, request, response, err);
}

static void agent_free(void *data) {
    agent *self = data;
    for (size_t i = 0; i < self->plan.tools.count; i++) {
        oa_tool_free(self->plan.tools.sources[i].tool);
        oa_mcp_free(self->plan.tools.sources[i].server);
    }
    oa__free(self->plan.tools.sources);
    oa__handoffs_free(self->handoffs);
    oa_llm_free(self->llm);
    oa_llm_free(self->summarizer);
    oa_value_free(self->settings);
    oa__free(self);
}
OA_DEFINE_AUTO(agent);

static oa_status gather_tools(oa__toolbox *box, const oa_agent_options *options, oa_error **err) {
    size_t count = options->tool_count + options->server_count;
    box->sources = oa__calloc(count, sizeof *box->sources);
    OA_TRY(oa__made(box->sources, err));
    box->count = count;
    for (size_t i = 0; i < count; i++) {
        oa__tool_source *source = &box->sources[i];
        if (i < options->tool_count)
            source->tool = oa_tool_ref(options->tools[i]);
        else
            source->server = oa_mcp_ref(options->servers[i - options->tool_count]);
        if (!source->tool && !source->server)
            return oa_fail(err, OA_ERR_INVALID, "one of the agent's tools or servers is NULL");
    }
    return OA_OK;
}

static oa_status configure(agent *self, const oa_agent_options *options, oa_error **err) {
    if (!options->llm)
        return oa_fail(err, OA_ERR_INVALID, "an agent needs a model");
    *self = (agent){.plan = {.begin = begin,
                             .complete = complete,
                             .data = self,
                             .max_turns = options->max_turns,
                             .max_result_bytes = options->max_result_bytes,
                             .prompt_cache = options->prompt_cache,
                             .allow_incomplete = options->allow_incomplete == OA_ON,
                             .has_schema = oa__present(options->response_schema)},
                    .llm = oa_llm_ref(options->llm),
                    .summarizer = oa_llm_ref(options->summarizer),
                    .history_max_tokens = options->history_max_tokens,
                    .settings = oa_value_pack("{s:s?, s:v?, s:v?, s:v?}", "system", options->system,
                                              "config", options->config, "response_schema",
                                              options->response_schema, "summarizer_config",
                                              options->summarizer_config),
                    .retry = {.max_attempts = options->max_attempts},
                    .stream = options->stream};
    OA_TRY(oa__made(self->settings, err));
    return gather_tools(&self->plan.tools, options, err);
}

oa_status oa__agent_new(const oa_agent_options *options, oa__handoffs *handoffs, oa_graph **out,
                        oa_error **err) {
    OA_AUTO(agent) self = OA__NEW(agent);
    if (!self) {
        oa__handoffs_free(handoffs);
        return oa__nomem(err);
    }
    oa_status status = configure(self, options, err);
    self->plan.handoffs = self->handoffs = handoffs;
    OA_TRY(status);
    OA_AUTO(oa_builder) builder = oa_builder_new(options->name ? options->name : "agent");
    oa_builder_add_field(builder, "messages", "list", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_field(builder, "user", "any", &(oa_field_options){.default_json = "null"});
    OA_TRY(oa__agent_wire(builder, &self->plan, err));
    if (options->store)
        oa_builder_set_checkpointer(builder, options->store);
    oa_builder_keep(builder, OA_MOVE(self), agent_free);
    return oa_builder_compile(builder, out, err);
}

oa_status oa_agent_new_sized(const oa_agent_options *options, size_t size, oa_graph **out,
                             oa_error **err) {
    *out = NULL;
    oa_agent_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (oa_value_count(known.handoffs) > 0)
        return oa_fail(err, OA_ERR_INVALID,
                       "an agent alone has nobody to hand off to; use oa_builder_add_agents()");
    return oa__agent_new(&known, NULL, out, err);
}
