/* Decides about a retry that has no key, for recognise.c. The official clients send one after a
 * timeout or a lost connection, when no header of ours can stop them, and say only how many tries
 * came before. So an earlier run of the same content may be this request's, or an equal one's. In
 * doubt, a tool is not called again. */
#include "parts.h"

#include "clock.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum {
    /* Those clients pause for 8 seconds at most before they try again. */
    NEXT_TRY_S = 15,
    /* By default they make three tries, and give each ten minutes. */
    ALL_TRIES_S = 1800,
    IDLE_TRIES = 4096
};

/* The latest tries that started nothing, such as those that got 429. */
static struct idle_try {
    char name[SERVE_DIGEST_SIZE];
    unsigned long retries;
    uint64_t until_ms;
} idle_tries[IDLE_TRIES];
static size_t idle_count;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;

void serve_note_idle_try(const serve_repeatable *self) {
    pthread_mutex_lock(&idle_lock);
    struct idle_try *entry = &idle_tries[idle_count++ % IDLE_TRIES];
    memcpy(entry->name, self->name, sizeof entry->name);
    entry->retries = self->retries;
    entry->until_ms = cli_now_ms() + NEXT_TRY_S * 1000UL;
    pthread_mutex_unlock(&idle_lock);
}

/* Each lets one retry through. */
static bool follows_idle_try(const serve_repeatable *self) {
    uint64_t now_ms = cli_now_ms();
    bool found = false;
    pthread_mutex_lock(&idle_lock);
    for (size_t i = 0; i < IDLE_TRIES && !found; i++) {
        struct idle_try *entry = &idle_tries[i];
        found = entry->until_ms > now_ms && entry->retries + 1 == self->retries &&
                !strcmp(entry->name, self->name);
        if (found)
            entry->until_ms = 0;
    }
    pthread_mutex_unlock(&idle_lock);
    return found;
}

static oa_status stop_at_tool(const oa_value *call, void *data, oa_error **err) {
    (void)data;
    return strcmp(cli_text_at(call, "kind"), "tool") ? OA_OK : oa_fail(err, OA_ERR_LIMIT, "a tool");
}

bool serve_may_have_called_tool(const serve_server *server, const serve_pipeline *served,
                                const char *run_id) {
    const oa_value *description = oa_pipeline_describe(served->pipeline);
    if (oa_value_count(oa_value_get(description, "tools")) == 0)
        return false;
    /* A call is saved once it has ended, so a run that was cut off may have made one more. */
    OA_AUTO(oa_value) record = NULL;
    return !server->store || !oa_value_bool(oa_value_get(description, "record")) ||
           oa_store_load_run(server->store, run_id, &record, NULL) != OA_OK || !record ||
           !strcmp(cli_text_at(record, "status"), "running") ||
           oa_store_list_calls(server->store, run_id, stop_at_tool, NULL, NULL) != OA_OK;
}

/* `run_id` is NULL without a store. */
static oa_status allow_unless_it_acted(const serve_repeatable *self, const char *run_id,
                                       oa_error **err) {
    if (!serve_may_have_called_tool(self->server, self->pipeline, run_id))
        return OA_OK;
    return oa_fail_with(err, OA_ERR_CONFLICT, &(oa_error_options){.category = "retry_refused"},
                        "an earlier try may have called a tool%s%s; to run it again, send the "
                        "request anew",
                        run_id ? ", as run " : "", run_id ? run_id : "");
}

static oa_status judge(serve_repeatable *self, oa_error **err) {
    OA_AUTO(oa_value) first = NULL;
    if (!self->server->store)
        return allow_unless_it_acted(self, NULL, err);
    OA_TRY(serve_find_first(self, &first, err));
    if (!first)
        return OA_OK;
    const char *run_id = cli_text_at(first, "run_id");
    double age_s = (double)time(NULL) - oa_value_float(oa_value_get(first, "last_saved_at"));
    bool is_running = !strcmp(cli_text_at(first, "status"), "running");
    bool has_failed = oa_value_kind(oa_value_get(first, "error")) != OA_KIND_NULL;
    bool goes_on =
        is_running && oa_value_bool(oa_value_get(oa_value_get(first, "labels"), SERVE_LABEL));
    if (is_running && !goes_on)
        OA_TRY(oa_store_run_is_live(self->server->store, run_id, &goes_on, err));
    if (self->continues || goes_on || (!is_running && !has_failed && age_s < NEXT_TRY_S)) {
        self->record = OA_MOVE(first);
        return OA_OK;
    }
    return age_s < ALL_TRIES_S ? allow_unless_it_acted(self, run_id, err) : OA_OK;
}

oa_status serve_judge_retry(serve_repeatable *self, oa_error **err) {
    if (self->retries == 0 || follows_idle_try(self))
        return OA_OK;
    oa_status status = judge(self, err);
    /* An earlier try may have run, so the next must be judged too. */
    self->may_have_run = status || self->record;
    return status;
}
