/* Finds the files that an update is given, and names them. update.c calls it. A file below the
 * index's folder is named by its path from there, and any other by its absolute path. Inside a
 * folder it follows links, and passes over what is hidden or is no plain file. */
#include "base/error.h"
#include "base/value/value.h"
#include "index/handle.h"
#include "table/folder.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void FTS_free(FTS *walk) {
    if (walk)
        fts_close(walk);
}
OA_DEFINE_AUTO(FTS);

static int by_name(const FTSENT **left, const FTSENT **right) {
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

static oa_status add_entry(const oa_index *index, const FTSENT *entry, oa_value **files,
                           oa_error **err) {
    const char *path = entry->fts_path;
    size_t prefix = strlen(index->folder);
    const char *name = strncmp(path, index->folder, prefix) == 0 ? path + prefix : path;
    if (entry->fts_info == FTS_F)
        return oa_value_set_take(files, name, OA_TEMP(oa__value_new_bytes(path, strlen(path))),
                                 err);
    if (entry->fts_info != FTS_DNR && entry->fts_info != FTS_ERR && entry->fts_info != FTS_NS)
        return OA_OK;
    return oa_value_set_take(
        files, name, OA_TEMP(oa_value_pack("{s:s}", "problem", strerror(entry->fts_errno))), err);
}

static oa_status add_path(const oa_index *index, const char *path, const oa_cancel *cancel,
                          oa_value **files, oa_error **err) {
    char absolute[PATH_MAX];
    if (!path)
        return oa_fail(err, OA_ERR_INVALID, "each path must be a string");
    if (!realpath(path, absolute))
        return oa__fail_errno(err, errno == ENOENT ? OA_ERR_NOT_FOUND : OA_ERR_IO, errno, "%s",
                              path);
    OA_AUTO(FTS) walk = fts_open((char *[]){absolute, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *entry = NULL; walk && (errno = 0, entry = fts_read(walk));) {
        OA_TRY(oa_cancel_check(cancel, err));
        if (entry->fts_level > FTS_ROOTLEVEL && oa__folder_hides(entry->fts_name))
            fts_set(walk, entry, FTS_SKIP);
        else
            OA_TRY(add_entry(index, entry, files, err));
    }
    return errno ? oa__fail_errno(err, OA_ERR_IO, errno, "%s", path) : OA_OK;
}

oa_status oa__index_find_files(const oa_index *index, const oa_value *paths,
                               const oa_cancel *cancel, oa_value **out, oa_error **err) {
    if (paths && oa_value_kind(paths) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "the paths must be a list");
    for (size_t i = 0; i < oa_value_count(paths); i++)
        OA_TRY(add_path(index, oa_value_string(oa_value_at(paths, i)), cancel, out, err));
    return OA_OK;
}

oa_status oa__index_locate_file(const oa_index *index, const oa_value *name, oa_value **out,
                                oa_error **err) {
    const char *text = oa_value_string(name);
    OA__AUTO(char) path = oa__format("%s%s", *text == '/' ? "" : index->folder, text);
    OA_TRY(oa__made(path, err));
    struct stat facts;
    bool is_gone =
        stat(path, &facts) == 0 ? !S_ISREG(facts.st_mode) : errno == ENOENT || errno == ENOTDIR;
    return is_gone ? OA_OK : oa__made(*out = oa__value_new_bytes(path, strlen(path)), err);
}
