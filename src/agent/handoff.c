/* Offers a model its handoffs, and carries one out. The agent's turn and the wiring of the graph
 * around it call this. It assumes that an agent with handoffs runs as a subgraph. */
#include "agent/handoff.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/events/call.h"
#include "llm/message.h"

#define TOOL_PREFIX "transfer_to_"
#define HOLDER_KEY "next_agent"

struct oa__handoffs {
    oa_value *team;
    oa_value *node;
    oa_value *reachable; /* the keys of a map: the members of the team that handoffs can lead to */
    oa__toolbox tools;   /* one for each target, in their order */
    oa_value *offered;   /* likewise, as a model sees them */
    const char *field;
};

const oa_value *oa__handoffs_targets(const oa__handoffs *self) {
    return self ? oa_value_find(self->team, self->node) : NULL;
}

void oa__handoffs_free(oa__handoffs *self) {
    if (!self)
        return;
    for (size_t i = 0; i < self->tools.count; i++)
        oa_tool_free(self->tools.sources[i].tool);
    oa__free(self->tools.sources);
    oa_value_free(self->team);
    oa_value_free(self->node);
    oa_value_free(self->reachable);
    oa_value_free(self->offered);
    oa__free(self);
}

/* A model that is told only that the transfer worked tends to report that, or to say nothing. */
static oa_status transfer(const oa_tool_request *request, oa_value **out, oa_error **err) {
    OA__BUFFER(text);
    oa__buffer_format(&text, "The conversation is now with %s. As that agent, answer the user.",
                      oa_value_string(request->data));
    return oa__buffer_to_value(&text, out, err);
}

static oa_status new_tool(const oa_value *target, const oa_value *purpose, oa_tool **out,
                          oa_error **err) {
    OA__BUFFER(name);
    OA__BUFFER(description);
    oa__buffer_format(&name, TOOL_PREFIX "%s", oa_value_string(target));
    oa__buffer_format(&description, "Pass the conversation to %s, who answers from then on.",
                      oa_value_string(target));
    if (oa_value_string(purpose))
        oa__buffer_format(&description, " %s", oa_value_string(purpose));
    OA_TRY(oa__buffer_check(&name, err));
    OA_TRY(oa__buffer_check(&description, err));
    oa_tool_options options = {
        .name = name.bytes, .description = description.bytes, .data = (void *)target};
    return oa_tool_new(transfer, &options, out, err);
}

static oa_status make_tools(oa__handoffs *self, oa_error **err) {
    const oa_value *targets = oa__handoffs_targets(self);
    self->tools.sources = oa__calloc(oa_value_count(targets), sizeof *self->tools.sources);
    OA_TRY(oa__made(self->tools.sources, err));
    for (size_t i = 0; i < oa_value_count(targets); i++) {
        if (oa_value_equal(oa_value_key_at(targets, i), self->node))
            return oa_fail(err, OA_ERR_INVALID, "an agent cannot hand off to itself");
        OA_TRY(new_tool(oa_value_key_at(targets, i), oa_value_at(targets, i),
                        &self->tools.sources[self->tools.count++].tool, err));
    }
    return oa__toolbox_offer(&self->tools, NULL, &self->offered, err);
}

static oa_status find_reachable(oa__handoffs *self, oa_error **err) {
    OA_TRY(oa_value_put(&self->reachable, self->node, oa_value_new_null(), err));
    for (size_t i = 0; i < oa_value_count(self->reachable); i++) {
        const oa_value *targets = oa_value_find(self->team, oa_value_key_at(self->reachable, i));
        for (size_t k = 0; k < oa_value_count(targets); k++)
            if (oa_value_find(self->team, oa_value_key_at(targets, k)))
                OA_TRY(oa_value_put(&self->reachable, oa_value_key_at(targets, k),
                                    oa_value_new_null(), err));
    }
    return OA_OK;
}

static bool takes_part(const oa_value *team, const char *node) {
    for (size_t i = 0; i < oa_value_count(team); i++)
        if (oa_value_get(oa_value_at(team, i), node))
            return true;
    return oa_value_count(oa_value_get(team, node)) > 0;
}

oa_status oa__handoffs_new(const oa_value *team, const char *node, const char *field,
                           oa__handoffs **out, oa_error **err) {
    *out = NULL;
    if (!takes_part(team, node))
        return OA_OK;
    OA_AUTO(oa__handoffs) self = OA__NEW(oa__handoffs);
    OA_TRY(oa__made(self, err));
    *self = (oa__handoffs){oa_value_ref(team), oa_value_new_string(node), .field = field};
    OA_TRY(oa__made(self->node, err));
    OA_TRY(find_reachable(self, err));
    OA_TRY(make_tools(self, err));
    *out = OA_MOVE(self);
    return OA_OK;
}

/* The enclosing graph. */

void oa__handoff_add_field(oa_builder *builder) {
    oa_builder_add_field(builder, OA__HANDOFF_FIELD, "any",
                         &(oa_field_options){.default_json = "null"});
}

/* A node that does not hand off replaces the note too, so that no edge follows an old one. */
static oa_status leave_note(oa_step *step, oa_error **err) {
    const char *answer_field = oa_step_data(step);
    OA_TRY(oa_step_next(step, NULL, err));
    if (oa__field(oa_step_written(step, OA__HANDOFF_FIELD), "to")) {
        if (answer_field)
            oa_step_discard(step, answer_field);
        return OA_OK;
    }
    return oa_step_write_take(step, OA__HANDOFF_FIELD,
                              OA_TEMP(oa_value_pack("{s:s}", "run", oa_step_run_id(step))), err);
}

void oa__handoffs_wrap(const oa__handoffs *self, oa_builder *builder, const char *answer_field) {
    if (!self)
        return;
    OA_AUTO(oa_middleware) middleware = oa_middleware_new(leave_note, (void *)answer_field, NULL);
    oa_builder_add_middleware(builder, oa_value_string(self->node), middleware);
}

void oa__handoff_declare_targets(oa_builder *builder, const char *node, const oa_value *targets) {
    for (size_t i = 0; i < oa_value_count(targets); i++)
        oa_builder_add_route_target(builder, node, oa_value_string(oa_value_key_at(targets, i)),
                                    "handoff");
}

const char *oa__handoff_target(const oa_value *state) {
    return oa_value_string(oa_value_get(oa_value_get(state, OA__HANDOFF_FIELD), "to"));
}

const oa_value *oa__handoffs_received(const oa__handoffs *self, const oa_value *state) {
    const oa_value *note = oa_value_get(state, OA__HANDOFF_FIELD);
    bool is_for_this = self && oa_value_equal(oa_value_get(note, "to"), self->node);
    if (!is_for_this)
        return NULL;
    const oa_value *carried = oa__field(note, "messages");
    return carried || !self->field ? carried : oa_value_get(state, self->field);
}

/* A model's turn. */

/* NULL if no member of the team has run yet. A session may have kept another run's. */
static const oa_value *note_of_run(const oa_step *step) {
    const oa_value *note = oa_value_get(oa__step_outer_state(step), OA__HANDOFF_FIELD);
    return oa__field_is(note, "run", oa_step_run_id(step)) ? note : NULL;
}

static oa_status choose(oa_step *step, const oa_value *target, oa_error **err) {
    return oa_step_write_take(step, OA__HANDOFF_FIELD,
                              OA_TEMP(oa_value_pack("{s:v}", "to", target)), err);
}

oa_status oa__handoffs_forward(const oa__handoffs *self, oa_step *step, const oa_value *messages,
                               bool *passed, oa_error **err) {
    *passed = false;
    if (!self || note_of_run(step) || oa__handoffs_received(self, oa__step_outer_state(step)))
        return OA_OK;
    const oa_value *holder = NULL;
    for (size_t i = oa_value_count(messages); !holder && i-- > 0;)
        holder = oa__field_text(oa_value_at(messages, i), HOLDER_KEY);
    *passed =
        holder && oa_value_find(self->reachable, holder) && !oa_value_equal(holder, self->node);
    return *passed ? choose(step, holder, err) : OA_OK;
}

oa_status oa__handoffs_offer(const oa__handoffs *self, oa_value **tools, oa_error **err) {
    return self && self->offered ? oa_value_extend(tools, self->offered, err) : OA_OK;
}

/* The index of the target that a call asks for, or OA__NOT_FOUND. */
static size_t target_index(const oa__handoffs *self, const oa_value *call) {
    for (size_t i = 0; i < self->tools.count; i++)
        if (oa_value_equal(oa_value_get(oa_value_at(self->offered, i), "name"),
                           oa_value_get(call, "name")))
            return i;
    return OA__NOT_FOUND;
}

oa_status oa__handoffs_read(const oa__handoffs *self, oa_step *step, oa_value **response,
                            oa_value **calls, oa_error **err) {
    OA_AUTO(oa_value) message = oa_value_ref(oa_value_get(*response, "message"));
    const oa_value *all = oa_value_get(message, "tool_calls");
    *calls = self ? NULL : oa_value_ref(all);
    if (!self)
        return OA_OK;
    const oa_value *target = NULL;
    for (size_t i = 0; i < oa_value_count(all); i++) {
        size_t index = target_index(self, oa_value_at(all, i));
        if (index == OA__NOT_FOUND)
            OA_TRY(oa_value_append(calls, oa_value_at(all, i), err));
        else if (!target)
            target = oa_value_key_at(oa__handoffs_targets(self), index);
    }
    bool can_hold = target && oa_value_find(self->team, target);
    OA_TRY(oa_value_set(&message, HOLDER_KEY, can_hold ? target : self->node, err));
    OA_TRY(oa_value_set(response, "message", message, err));
    return target ? choose(step, target, err) : OA_OK;
}

/* The node `handoff`. */

/* The calls of the agent's last turn, if it has taken one. */
static const oa_value *last_calls(const oa_value *news) {
    for (size_t i = oa_value_count(news); i-- > 0;)
        if (oa__field_is(oa_value_at(news, i), "role", "assistant"))
            return oa_value_get(oa_value_at(news, i), "tool_calls");
    return NULL;
}

/* The first is run as a tool, so that spans and the record show it. */
static oa_status answer_transfers(oa_step *step, oa_value **results, oa_error **err) {
    const oa__handoffs *self = oa_step_data(step);
    const oa_value *calls = last_calls(oa_step_get(step, "new_messages"));
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const oa_value *id = oa_value_get(oa_value_at(calls, i), "id");
        size_t index = target_index(self, oa_value_at(calls, i));
        if (index == OA__NOT_FOUND)
            continue;
        bool is_spare = oa_value_count(*results) > 0;
        oa_tool_run_options options = {.step = step, .tool_call_id = oa_value_string(id)};
        OA_AUTO(oa_value) text =
            is_spare ? oa_value_new_string("Error: only the first transfer of a turn is made")
                     : NULL;
        if (!is_spare)
            OA_TRY(oa_tool_run(self->tools.sources[index].tool, NULL, &options, &text, err));
        OA_TRY(oa_value_append_take(
            results,
            OA_TEMP(oa_value_pack("{s:s, s:v, s:t, s:v?}", "role", "tool", "tool_call_id", id,
                                  "content", OA_MOVE(text), "is_error",
                                  is_spare ? oa_value_new_bool(true) : NULL)),
            err));
    }
    return OA_OK;
}

/* Without this agent's own system text, but with any that came with the messages. `*out` stays NULL
 * if the team's field will have just that, since each copy would go into the run's history. */
static oa_status gather_conversation(const oa_step *step, const oa_value *results, oa_value **out,
                                     oa_error **err) {
    const oa_value *context = oa_step_get(step, "context");
    const oa_value *shared = oa__field(context, "shared_system");
    *out = oa_value_ref(oa_value_get(context, "messages"));
    if (shared)
        OA_TRY(oa_value_set_at(out, 0, shared, err));
    else if (oa__messages_system(*out))
        OA_TRY(oa_value_slice(out, 1, SIZE_MAX, err));
    const oa__handoffs *self = oa_step_data(step);
    if (self->field &&
        oa_value_equal(*out, oa_value_get(oa__step_outer_state(step), self->field))) {
        oa__value_assign(out, NULL);
        return OA_OK;
    }
    OA_TRY(oa_value_extend(out, oa_step_get(step, "new_messages"), err));
    return oa_value_extend(out, results, err);
}

static oa_status hand_off(oa_step *step, oa_error **err) {
    int64_t count = oa_value_int(oa_value_get(note_of_run(step), "count")) +
                    (oa_value_int(oa_step_get(step, "turns")) > 0);
    if (count > OA__MAX_HANDOFFS)
        return oa__fail_as(err, "max_handoffs_exceeded", NULL,
                           "the conversation has been handed off %d times without an answer",
                           OA__MAX_HANDOFFS);
    OA_AUTO(oa_value) results = oa_value_new_list();
    OA_AUTO(oa_value) messages = NULL;
    OA_TRY(answer_transfers(step, &results, err));
    OA_TRY(oa_step_write(step, "new_messages", results, err));
    OA_TRY(gather_conversation(step, results, &messages, err));
    oa_value *note = oa_value_pack("{s:s, s:s, s:I, s:v?}", "run", oa_step_run_id(step), "to",
                                   oa__handoff_target(oa_step_state(step)), "count", count,
                                   "messages", messages);
    return oa_step_write_take(step, OA__HANDOFF_FIELD, &note, err);
}

oa_status oa__handoffs_check_tools(const oa__handoffs *self, const oa__toolbox *tools,
                                   oa_error **err) {
    for (size_t i = 0; self && i < self->tools.count; i++) {
        const oa_value *name = oa_value_get(oa_value_at(self->offered, i), "name");
        for (size_t k = 0; k < tools->count; k++) {
            OA_AUTO(oa_tool) namesake = NULL;
            if (tools->sources[k].tool)
                OA_TRY(oa__toolbox_find(&(oa__toolbox){&tools->sources[k], 1}, name, NULL,
                                        &namesake, err));
            if (namesake)
                return oa_fail(
                    err, OA_ERR_INVALID,
                    "a model would see both a tool and a handoff as \"%s\"; rename the tool",
                    oa_value_string(name));
        }
    }
    return OA_OK;
}

void oa__handoffs_wire(const oa__handoffs *self, oa_builder *builder) {
    if (oa_value_count(oa__handoffs_targets(self)) == 0)
        return;
    oa__handoff_add_field(builder);
    oa_builder_add_node(builder, OA__HANDOFF_NODE, hand_off, (void *)self);
    oa_builder_add_end_edge(builder, OA__HANDOFF_NODE);
}
