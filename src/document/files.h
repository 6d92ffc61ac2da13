/* Files as values, and the one way to their bytes (docs/files.md).
 *
 * A file value is `{name, media_type, size, sha256}`. It holds no path and no bytes, so it may be
 * saved, shown and forged. Its bytes are found by its hash, in the table of the run that uses it.
 * Only oa__files_admit() adds to that table, and only the admission of a run calls that. So a value
 * from a model, a tool or a remote caller can mean nothing but a file that the run was given. */
#ifndef OA_DOCUMENT_FILES_H
#define OA_DOCUMENT_FILES_H

#include "document/document.h"

#include <pthread.h>

/* The types of errors, beside those of document.h. */
#define OA__FILE_NOT_GIVEN "file_not_given"
#define OA__FILE_CHANGED "file_changed"

typedef struct oa__files {
    bool allows_paths;
    /* From a hash to its source: `{path}`, or `{data}` in base64 for a `data:` URL. The owner may
     * add keys of its own. It changes only before other threads see the table. */
    oa_value *sources;
    const struct oa__files *outer; /* of the run from whose step this one began, or NULL */
    pthread_mutex_t lock;          /* guards `derived` */
    oa_value *derived;             /* texts and page counts, so that each is worked out once */
} oa__files;

#define OA__FILES(name) \
    __attribute__((cleanup(oa__files_clear))) oa__files name = {.lock = PTHREAD_MUTEX_INITIALIZER}
void oa__files_clear(oa__files *files);

bool oa__is_file(const oa_value *value);

/* Each of these replaces or checks what a caller gave for a file. No summary names the file. */
typedef oa_status (*oa__given_file_fn)(oa_value **given, void *data, oa_error **err);
/* Adds a `data:` URL, or a path if the table allows them, and gives the file value. */
OA_CHECKED oa_status oa__files_admit(oa_value **given, void *files, oa_error **err);
/* Gives a file value for any string, to check the rest of an input. It looks at no file. */
OA_CHECKED oa_status oa__file_stand_in(oa_value **given, void *unused, oa_error **err);
/* Fails if a path or a URL would not be admitted, and reads no file. */
OA_CHECKED oa_status oa__file_check_given(oa_value **given, void *unused, oa_error **err);
/* Turns a path into `{path, file}`, with the absolute path and the file value. Where paths are
 * allowed, that is admitted unread, so a run that lacks the file fails only when it uses it. */
OA_CHECKED oa_status oa__file_pin(oa_value **given, void *unused, oa_error **err);

/* The reverse of admitting: puts the path or a `data:` URL for each of the table's files that the
 * value holds. */
OA_CHECKED oa_status oa__files_as_given(const oa__files *files, oa_value **value, oa_error **err);

/* A table, and what ends a wait for one of its files. */
typedef struct oa__file_access {
    oa__files *files; /* NULL outside a run */
    const oa_cancel *cancel;
} oa__file_access;

/* Templates are rendered in many places that know of no run, so each thread has a current access.
 * The engine sets it around a run and around each step. */
extern _Thread_local oa__file_access oa__current_files;
static inline void oa__current_files_restore(const oa__file_access *earlier) {
    oa__current_files = *earlier;
}
/* Sets it until the end of the scope. */
#define OA__USING_FILES(table, token)                                                           \
    __attribute__((cleanup(oa__current_files_restore), unused)) oa__file_access earlier_files = \
        oa__current_files;                                                                      \
    oa__current_files = (oa__file_access) {                                                     \
        table, token                                                                            \
    }

/* Any thread may call these. They fail if the file's bytes no longer have its hash. The file's name
 * is an error's message, since it is part of the state. */

OA_CHECKED oa_status oa__file_base64(oa__file_access access, const oa_value *file, oa_value **out,
                                     oa_error **err);
OA_CHECKED oa_status oa__file_bytes(oa__file_access access, const oa_value *file, oa__buffer *out,
                                    oa_error **err);

typedef enum oa__file_view {
    OA__FILE_TEXT = 0,
    OA__FILE_AS_LAID_OUT = 1, /* these two are texts, and can be combined */
    OA__FILE_WITHOUT_SCANS = 2,
    OA__FILE_PAGE_COUNT = 4 /* of a PDF */
} oa__file_view;
OA_CHECKED oa_status oa__file_derive(oa__file_access access, const oa_value *file,
                                     oa__file_view view, oa_value **out, oa_error **err);

/* The source of a hash in the table or an outer one, or NULL. */
const oa_value *oa__files_source(const oa__files *files, const oa_value *hash);
/* The hash of some bytes, as a file value has it. NULL if memory ran out. */
oa_value *oa__file_hash(const oa__buffer *bytes);

#endif
