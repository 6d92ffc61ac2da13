/* What the files of the runner's core share. */
#ifndef CONFORMANCE_CORE_H
#define CONFORMANCE_CORE_H

#include "runner.h"

/* How far a case is from its file. Of several repairs, the furthest counts. */
typedef enum wording {
    AS_WRITTEN,
    CORRECTED, /* as upstream has since corrected it */
    REPAIRED   /* in a way of our own */
} wording;

typedef struct corpus_case {
    const char *id;
    const char *capability;
    const oa_value *spec; /* repaired; NULL if `problem` says why not */
    const char *problem;
    const char *digest;    /* of its file's data */
    bool applies;          /* false if it asks for other capabilities than the library's */
    const oa_value *flags; /* those that repairs gave it */
    wording wording;
    const struct corpus_case *waived; /* the same with its exception applied, or NULL */
} corpus_case;

typedef struct corpus {
    corpus_case *cases;
    size_t count;
} corpus;

typedef struct settings {
    bool sqlite;
    unsigned timeout_s;
} settings;

typedef struct verdict {
    bool passed;
    size_t checked, restated; /* invariants */
    char report[4096];        /* what the case wrote, if it failed */
} verdict;

/* corpus.c. A case is selected if its id holds one of the globs in `filters`, or there are none. */
const oa_value *load_yaml(const char *path);
corpus load_corpus(const char *folder, const oa_value *filters);

/* deviations.c */
void apply_deviations(corpus_case *item);
void print_deviations(void);

/* isolate.c. Runs `spec` as that case, in a child process. */
void count_allocations(void);
verdict run_isolated(const corpus_case *item, const oa_value *spec, const settings *options);

/* self_test.c. Alters up to `limit` expected values, one at a time, and returns how many of the
 * altered cases passed. */
size_t self_test(const corpus_case *item, const settings *options, size_t limit, size_t *tried);

/* fixture.c */
void fx_open(const oa_value *spec);
void fx_complain_of_unread(const fx *place);

/* assertions.c */
void check_remaining_invariants(const fx *place);
void count_invariants(verdict *result);

/* keep.c. Releases all that was deferred and kept since the mark. */
void keep_mark(void);
void keep_release(void);
bool has_complaints(void);

#endif
