#include "draft.h"

#include "digest.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static oa_status cannot_write(const char *path, oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "cannot write %s: %s", path, strerror(errno));
}

static const char *last_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static char *resolve(const char *output) {
    char *target = realpath(output, NULL);
    if (target || errno != ENOENT)
        return target;
    char copy[PATH_MAX];
    char folder[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", output);
    if (!realpath(dirname(copy), folder))
        return NULL;
    return asprintf(&target, "%s/%s", folder[1] ? folder : "", last_name(output)) < 0 ? NULL
                                                                                      : target;
}

/* The path of `to` from the folder of `from`, both of which are absolute. */
static char *relative_path(const char *from, const char *to) {
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            shared = i + 1;
    char *path = malloc(strlen("../") * strlen(from) + strlen(to) + 1);
    if (!path)
        return NULL;
    char *end = path;
    for (const char *slash = strchr(from + shared, '/'); slash; slash = strchr(slash + 1, '/'))
        end = stpcpy(end, "../");
    stpcpy(end, to + shared);
    return path;
}

oa_status draft_locate(output_draft *draft, const char *output, const char *store_file,
                       oa_error **err) {
    struct stat facts;
    if (!strcmp(output, "-") || !*last_name(output) ||
        (stat(output, &facts) == 0 && !S_ISREG(facts.st_mode)))
        return oa_fail(err, OA_ERR_INVALID, "--output must name an ordinary file, unlike %s",
                       output);
    draft->target = resolve(output);
    if (!draft->target)
        return cannot_write(output, err);
    const char *name = last_name(draft->target);
    char *path = NULL;
    if (asprintf(&path, "%.*s.%s.part", (int)(name - draft->target), draft->target, name) < 0)
        return cli_made(NULL, err);
    draft->path = path;
    char store[PATH_MAX];
    if (!store_file || !realpath(store_file, store))
        return OA_OK;
    return cli_made(draft->from_store = relative_path(store, draft->target), err);
}

/* The holder before us may have renamed the file between our opening and locking it. */
static bool lock(int descriptor, const char *path) {
    struct stat opened;
    struct stat named;
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &opened) == 0 &&
           stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

oa_status draft_take(output_draft *draft, oa_error **err) {
    int descriptor = open(draft->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0)
        return cannot_write(draft->target, err);
    if (!lock(descriptor, draft->path)) {
        close(descriptor);
        return oa_fail(err, OA_ERR_CONFLICT, "another `oa batch` is writing %s", draft->target);
    }
    draft->file = fdopen(descriptor, "w+");
    if (!draft->file)
        close(descriptor);
    struct stat facts;
    if (!draft->file || ftruncate(descriptor, 0) != 0 ||
        (stat(draft->target, &facts) == 0 && fchmod(descriptor, facts.st_mode & 0777) != 0))
        return cannot_write(draft->target, err);
    return OA_OK;
}

oa_status draft_inspect(output_draft *draft, oa_error **err) {
    oa_value_free(OA_MOVE(draft->digest));
    FILE *file = fopen(draft->target, "rbe");
    if (!file)
        return errno == ENOENT ? OA_OK : cannot_write(draft->target, err);
    oa_status status = fgetc(file) == EOF ? OA_OK : digest_file(file, &draft->digest, err);
    fclose(file);
    return status;
}

oa_status draft_publish(output_draft *draft, batch_ledger *ledger, bool finished, oa_error **err) {
    if (fflush(draft->file) != 0 || ferror(draft->file) || fsync(fileno(draft->file)) != 0)
        return cannot_write(draft->target, err);
    OA_AUTO(oa_value) before = OA_MOVE(draft->digest);
    OA_TRY(draft_inspect(draft, err));
    if (draft->digest && !oa_value_equal(draft->digest, before))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s changed while the batch ran: move it away, and repeat the command",
                       draft->target);
    OA_AUTO(oa_value) after = NULL;
    OA_TRY(digest_file(draft->file, &after, err));
    OA_TRY(ledger_update(
        ledger, oa_value_pack("{s:[v, v], s:b}", "written", after, before, "finished", finished),
        err));
    if (rename(draft->path, draft->target) != 0)
        return cannot_write(draft->target, err);
    fclose(OA_MOVE(draft->file));
    return OA_OK;
}

void draft_close(output_draft *draft) {
    if (draft->file) {
        unlink(draft->path);
        fclose(draft->file);
    }
    free(draft->target);
    free(draft->from_store);
    free(draft->path);
    oa_value_free(draft->digest);
}
