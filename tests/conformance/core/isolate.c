/* Runs one case in a child process, so that its crash, hang or leak is its own. */
#include "core.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The library's threads may let go of their last blocks a moment after the case does. */
#define LEAK_PATIENCE_MS 5000

static atomic_long live_blocks;
static const corpus_case *current;
static const settings *current_settings;
static char folder[4096];

static void *counting_allocator(void *block, size_t size, void *data) {
    (void)data;
    if (size == 0) {
        live_blocks -= block != NULL;
        free(block);
        return NULL;
    }
    bool is_new = block == NULL;
    void *resized = realloc(block, size);
    live_blocks += is_new && resized;
    return resized;
}

void count_allocations(void) {
    MUST(oa_set_allocator(counting_allocator, NULL));
}

const char *case_id(void) {
    return current->id;
}

const char *case_capability(void) {
    return current->capability;
}

const char *case_folder(void) {
    return folder;
}

bool repaired(const char *flag) {
    return contains(current->flags, string(flag));
}

static void free_store(void *store) {
    oa_store_free(store);
}

oa_store *case_store(const oa_store_options *options) {
    const char *file = text_of("%s/%zu.db", folder, record("stores", NULL));
    oa_store *store = NULL;
    MUST(oa_store_open(current_settings->sqlite ? file : OA_STORE_MEMORY, options, &store, WHY));
    defer(free_store, store);
    return store;
}

static void record_warning(oa_log_level level, const char *text, void *data) {
    (void)data;
    record("warnings", PACK("{s:i, s:s}", "level", (int)level, "text", text));
}

static void check_leaks(long blocks_before) {
    for (int waited = 0; live_blocks != blocks_before && waited < LEAK_PATIENCE_MS; waited++)
        usleep(1000);
    if (live_blocks != blocks_before)
        complain(NULL, "%ld blocks leaked", live_blocks - blocks_before);
}

static _Noreturn void run_case(const oa_value *spec, verdict *result) {
    alarm(current_settings->timeout_s);
    keep_mark();
    long blocks_before = live_blocks;
    oa_set_log_handler(record_warning, NULL);
    fx_open(spec);
    fx_string(fx_get(fx_case(), "name"));
    fx_string(fx_get(fx_case(), "description"));
    fx_value(fx_get(fx_case(), "requires_capability")); /* corpus.c has found it to be met */
    const driver *found = FIND(driver, current->capability);
    if (!found)
        give_up(NULL, "no driver runs this capability");
    found->run(fx_case());
    check_remaining_invariants(fx_case());
    size_t cursor = 0;
    for (const epilogue *last; (last = registry_next("epilogue", &cursor));)
        last->run();
    fx_complain_of_unread(fx_case());
    if (has_complaints())
        _exit(EXIT_FAILURE);
    oa_set_log_handler(NULL, NULL);
    keep_release();
    check_leaks(blocks_before);
    count_invariants(result);
    result->passed = !has_complaints();
    exit(EXIT_SUCCESS);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk) {
    (void)about, (void)type, (void)walk;
    return remove(path);
}

static void make_folder(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/oa-conformance-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(folder))
        give_up(NULL, "cannot make %s", folder);
}

static void write_report(verdict *result, int output, int status) {
    if (WIFSIGNALED(status))
        dprintf(output, "%s\n",
                WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status)));
    ssize_t length = pread(output, result->report, sizeof result->report - 1, 0);
    result->report[length < 0 ? 0 : length] = '\0';
}

verdict run_isolated(const corpus_case *item, const oa_value *spec, const settings *options) {
    current = item;
    current_settings = options;
    make_folder();
    verdict *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int output = memfd_create("case", MFD_CLOEXEC);
    fflush(NULL);
    pid_t child = shared == MAP_FAILED || output < 0 ? -1 : fork();
    if (child == 0) {
        dup2(output, STDERR_FILENO);
        run_case(spec, shared);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        give_up(NULL, "cannot run a process for %s", item->id);
    verdict result = *shared;
    result.passed &= status == 0;
    write_report(&result, output, status);
    munmap(shared, sizeof *shared);
    close(output);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return result;
}
