/* Filters, tests, methods and functions. Each is a row of a table, from which its arguments are
 * matched and checked and its subject prepared, so that its function does only its own work. */
#ifndef OA_TEMPLATE_BUILTIN_H
#define OA_TEMPLATE_BUILTIN_H

#include "template/render.h"

/* These are bits, since one row may serve as both a filter and a method. */
typedef enum oa__builtin_kind {
    OA__BUILTIN_FILTER = 1,
    OA__BUILTIN_METHOD = 2,
    OA__BUILTIN_FILTER_AND_METHOD = 3,
    OA__BUILTIN_TEST = 4,
    OA__BUILTIN_FILTER_AND_TEST = 5,
    OA__BUILTIN_FUNCTION = 8
} oa__builtin_kind;

typedef enum oa__subject {
    OA__SUBJECT_NONE,
    OA__SUBJECT_OPTIONAL, /* may be undefined */
    OA__SUBJECT_ANY,
    OA__SUBJECT_NUMBER,
    OA__SUBJECT_TEXT,  /* anything else is printed first */
    OA__SUBJECT_ITEMS, /* arrives as a list */
    OA__SUBJECT_MAP
} oa__subject;

typedef struct oa__builtin_call {
    oa__rendering *r;
    const oa__builtin *builtin;
    oa_value *const *arguments; /* NULL where one was left out */
    const struct oa__builtin_call *inner;
} oa__builtin_call;

struct oa__builtin {
    const char *name;
    oa__builtin_kind kind;
    oa__subject subject;
    /* `*out` starts NULL, stays so for an undefined result, and is freed by the caller. */
    oa_status (*run)(const oa__builtin_call *call, const oa_value *subject, oa_value **out);
    /* A letter for each parameter: s a string, i an integer, l a list, a anything. A capital is
     * required. A lone * gathers any number of arguments in a list. */
    const char *types;
    const char *parameters[OA__JINJA_MAX_ARGUMENTS];
    unsigned variant; /* tells apart the rows that share a function */
    /* After its required arguments come the name of a built-in of this kind, and that one's. */
    oa__builtin_kind applies;
};

/* Each ends with an empty row. */
extern const oa__builtin oa__jinja_text_builtins[];
extern const oa__builtin oa__jinja_list_builtins[];
extern const oa__builtin oa__jinja_value_builtins[];
extern const oa__builtin oa__jinja_retrieval_builtins[];
extern const oa__builtin oa__jinja_file_builtins[];
extern const oa__builtin oa__jinja_check_builtins[];
extern const oa__builtin oa__jinja_test_builtins[];

/* NULL if there is none. */
const oa__builtin *oa__builtin_find(oa__builtin_kind kind, const char *name);
OA_CHECKED oa_status oa__builtin_run(const oa__builtin_call *call, const oa_value *subject,
                                     oa_value **out);

/* An argument, with `none` taken as left out. */
const oa_value *oa__builtin_argument(const oa__builtin_call *call, size_t index);
int64_t oa__builtin_int(const oa__builtin_call *call, size_t index, int64_t by_default);
bool oa__builtin_flag(const oa__builtin_call *call, size_t index);

/* `chunks`, for a file. */
OA_CHECKED oa_status oa__jinja_chunk_file(oa__rendering *r, const oa_value *file, size_t size,
                                          size_t overlap, bool skips_scans, oa_value **out);

#endif
