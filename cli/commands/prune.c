/* `oa prune`: removes old runs from the store and, if asked, paused runs, batches, sessions and
 * memories. main.c calls it. It makes no store where there is none. */
#include "options/stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct pruning {
    oa_store *store;
    uint64_t runs, sessions, memories;
} pruning;

/* Gives the time that is `age` ago, in seconds since the Unix epoch. */
static oa_status read_cutoff(const char *age, double *out, oa_error **err) {
    static const char units[] = "smhdw";
    static const double seconds[] = {1, 60, 3600, 86400, 604800};
    char *end = NULL;
    double count = strtod(age, &end);
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    bool is_number = end != age && end == age + strspn(age, "0123456789.");
    if (!is_number || (!unit && strcmp(age, "0") != 0))
        return oa_fail(err, OA_ERR_INVALID,
                       "--older-than needs a number and a unit (s, m, h, d or w), such as 30d");
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double cutoff =
        (double)now.tv_sec + (double)now.tv_nsec / 1e9 - (unit ? count * seconds[unit - units] : 0);
    *out = fmax(cutoff, 1); /* to a filter, 0 means no bound */
    return OA_OK;
}

static oa_status remove_runs(pruning *all, const char *status, double cutoff, oa_error **err) {
    uint64_t removed = 0;
    oa_run_filter filter = {.status = status, .saved_before = cutoff};
    oa_status result = oa_store_prune(all->store, &filter, &removed, err);
    all->runs += removed;
    return result;
}

static oa_status remove_old(const cli_arguments *arguments, pruning *all, double cutoff,
                            oa_error **err) {
    oa_switch unfinished = cli_value(arguments, "include-batches") ? OA_ON : OA_OFF;
    OA_TRY(oa_batch_prune(all->store, cutoff, unfinished, err));
    OA_TRY(remove_runs(all, NULL, cutoff, err));
    if (cli_value(arguments, "include-suspended"))
        OA_TRY(remove_runs(all, "suspended", cutoff, err));
    if (cli_value(arguments, "include-memories"))
        OA_TRY(oa_store_prune_memories(all->store, cutoff, &all->memories, err));
    if (!cli_value(arguments, "include-sessions"))
        return OA_OK;
    return oa_store_prune_sessions(all->store, cutoff, &all->sessions, err);
}

static oa_status prune_cache(oa_store *store, double cutoff, oa_error **err) {
    uint64_t removed = 0;
    OA_TRY(oa_store_prune_cache(store, cutoff, &removed, err));
    printf("Dropped %" PRIu64 " cached repl%s.\n", removed, removed == 1 ? "y" : "ies");
    return OA_OK;
}

static oa_status prune(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    double cutoff = 0;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(read_cutoff(cli_value(arguments, "older-than"), &cutoff, err));
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    pruning all = {store};
    if (cli_value(arguments, "cache-only"))
        return prune_cache(store, cutoff, err);
    oa_status status = store ? remove_old(arguments, &all, cutoff, err) : OA_OK;
    printf("Removed %" PRIu64 " run%s and %" PRIu64 " session%s.\n", all.runs,
           all.runs == 1 ? "" : "s", all.sessions, all.sessions == 1 ? "" : "s");
    if (cli_value(arguments, "include-memories"))
        printf("Removed %" PRIu64 " memor%s.\n", all.memories, all.memories == 1 ? "y" : "ies");
    *exit_status = status == OA_OK ? CLI_EXIT_OK : CLI_EXIT_FAILED;
    return status;
}

static const cli_option options[] = {
    {"older-than", "AGE", "Since the last save, such as 90m, 12h, 30d or 2w", CLI_REQUIRED},
    {"include-suspended", NULL, "Also remove runs that wait for a signal"},
    {"include-batches", NULL, "Also remove batches that have pending or suspended rows"},
    {"include-sessions", NULL, "Also remove sessions"},
    {"include-memories", NULL, "Also remove what `remember` nodes wrote"},
    {"cache-only", NULL, "Remove no run; only stop --cache from serving older replies"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_prune_command = {
    .name = "prune",
    .operands = "",
    .summary = "Remove old runs from the store",
    .example = "oa prune --older-than 30d",
    .options = options,
    .run = prune,
};
