/* Locks a batch's output and replaces it in one step, for execute.c and output.c. It never replaces
 * content that the batch did not write, which it recognises by a digest. */
#include "batch/output_file.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "batch/digest.h"
#include "table/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static oa_status cannot_write(const char *path, oa_error **err) {
    return oa__fail_errno(err, OA_ERR_IO, errno, "cannot write %s", path);
}

static const char *last_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* The absolute path of a file that need not exist, in a folder that does. */
static oa_status resolve(const char *path, char **out, oa_error **err) {
    char real[PATH_MAX];
    if (realpath(path, real))
        return oa__made(*out = oa__strdup(real), err);
    if (errno != ENOENT)
        return cannot_write(path, err);
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    if (!realpath(dirname(copy), real))
        return cannot_write(path, err);
    return oa__made(*out = oa__format("%s/%s", real[1] ? real : "", last_name(path)), err);
}

/* The path of `to` from the folder of `from`, both of which are absolute. */
static char *relative_path(const char *from, const char *to) {
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            shared = i + 1;
    OA__BUFFER(up);
    for (const char *slash = strchr(from + shared, '/'); slash; slash = strchr(slash + 1, '/'))
        oa__buffer_append_string(&up, "../");
    return up.failed ? NULL : oa__format("%s%s", oa__buffer_text(&up), to + shared);
}

oa_status oa__output_file_locate(oa__output_file *output, const char *path, const char *store_file,
                                 oa_error **err) {
    struct stat facts;
    if (!*last_name(path) || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)))
        return oa_fail(err, OA_ERR_INVALID, "--output must name an ordinary file, unlike %s", path);
    OA_TRY(resolve(path, &output->target, err));
    const char *name = last_name(output->target);
    int folder = (int)(name - output->target);
    output->path = oa__format("%.*s.%s.part", folder, output->target, name);
    output->lock_path = oa__format("%.*s.%s.lock", folder, output->target, name);
    OA_TRY(oa__made(output->path ? output->lock_path : NULL, err));
    if (!store_file)
        return OA_OK;
    return oa__made(output->from_store = relative_path(store_file, output->target), err);
}

/* From the store's folder, if there is a `store_file`. */
static oa_status append_path(oa__buffer *out, const char *path, const char *store_file,
                             oa_error **err) {
    char real[PATH_MAX];
    const char *absolute = realpath(path, real) ? real : path;
    OA__AUTO(char) shown = store_file ? relative_path(store_file, absolute) : oa__strdup(absolute);
    OA_TRY(oa__made(shown, err));
    oa__utf8_repair(out, shown, strlen(shown));
    return OA_OK;
}

static oa_status name_sources(const char *pipeline_path, const oa__batch_input *table,
                              const oa_value *digest, const char *store_file, char **out,
                              oa_error **err) {
    OA__BUFFER(name);
    OA_TRY(append_path(&name, pipeline_path, store_file, err));
    oa__buffer_append_string(&name, " over ");
    if (digest)
        oa__buffer_format(&name, "the piped rows %016" PRIx64, (uint64_t)oa_value_int(digest));
    else
        OA_TRY(append_path(&name, table->path, store_file, err));
    if (table->file.sheet)
        oa__buffer_format(&name, ", sheet \"%s\"", oa_value_string(table->file.sheet));
    OA_TRY(oa__buffer_check(&name, err));
    return oa__made(*out = oa__strdup(name.bytes), err);
}

oa_status oa__output_file_locate_stdout(oa__output_file *output, const char *pipeline_path,
                                        const oa__batch_input *table, const char *store_file,
                                        oa_error **err) {
    struct stat facts;
    OA_AUTO(oa_value) digest = NULL;
    output->is_stdout = true;
    if (!strcmp(table->path, "-") || stat(table->path, &facts) != 0 ||
        !(S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)))
        OA_TRY(oa__digest_file(table->file.text.file, &digest, err));
    OA_TRY(name_sources(pipeline_path, table, digest, NULL, &output->target, err));
    if (!store_file)
        return OA_OK;
    return name_sources(pipeline_path, table, digest, store_file, &output->from_store, err);
}

/* The holder before us may have removed the file between our opening and locking it. */
static bool lock(int descriptor, const char *path) {
    struct stat opened;
    struct stat named;
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &opened) == 0 &&
           stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

static FILE *open_beside(const char *path) {
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    if (descriptor >= 0 && !file)
        close(descriptor);
    return file;
}

oa_status oa__output_file_lock(oa__output_file *output, oa_error **err) {
    FILE *file = open_beside(output->lock_path);
    if (!file)
        return cannot_write(output->target, err);
    if (!lock(fileno(file), output->lock_path)) {
        fclose(file);
        return oa_fail(err, OA_ERR_CONFLICT, "another `oa batch` is writing %s", output->target);
    }
    output->lock = file;
    return OA_OK;
}

void oa__output_file_unlock(oa__output_file *output) {
    if (!output->lock)
        return;
    unlink(output->lock_path);
    fclose(OA_MOVE(output->lock));
}

oa_status oa__output_file_begin(oa__output_file *output, oa_error **err) {
    oa__output_file_discard(output);
    if (output->is_stdout)
        return oa__temp_file_open(&output->file, err);
    output->file = open_beside(output->path);
    struct stat facts;
    if (!output->file || ftruncate(fileno(output->file), 0) != 0 ||
        (stat(output->target, &facts) == 0 &&
         fchmod(fileno(output->file), facts.st_mode & 0777) != 0))
        return cannot_write(output->target, err);
    return OA_OK;
}

void oa__output_file_discard(oa__output_file *output) {
    if (!output->file)
        return;
    if (!output->is_stdout)
        unlink(output->path);
    fclose(OA_MOVE(output->file));
}

static oa_status digest_target(const oa__output_file *output, oa_value **out, oa_error **err) {
    FILE *file = fopen(output->target, "rbe");
    if (!file)
        return errno == ENOENT ? OA_OK : cannot_write(output->target, err);
    oa_status status = fgetc(file) == EOF ? OA_OK : oa__digest_file(file, out, err);
    fclose(file);
    return status;
}

oa_status oa__output_file_inspect(oa__output_file *output, oa_error **err) {
    return digest_target(output, &output->digest, err);
}

oa_status oa__output_file_publish(oa__output_file *output, oa__batch_record *saved, bool finished,
                                  oa_error **err) {
    if (output->is_stdout)
        return fflush(output->file) != 0
                   ? oa__temp_file_failed(err)
                   : oa__batch_record_update(saved, oa_value_pack("{s:b}", "finished", finished),
                                             err);
    if (fflush(output->file) != 0 || ferror(output->file) || fsync(fileno(output->file)) != 0)
        return cannot_write(output->target, err);
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(digest_target(output, &found, err));
    if (found && !oa_value_equal(found, output->digest))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s changed while the batch ran: move it away, and repeat the command",
                       output->target);
    OA_AUTO(oa_value) after = NULL;
    OA_TRY(oa__digest_file(output->file, &after, err));
    OA_TRY(oa__batch_record_update(
        saved,
        oa_value_pack("{s:[v, v], s:b}", "written", after, output->digest, "finished", finished),
        err));
    if (rename(output->path, output->target) != 0)
        return cannot_write(output->target, err);
    fclose(OA_MOVE(output->file));
    oa_value_free(output->digest);
    output->digest = OA_MOVE(after);
    return OA_OK;
}

oa_status oa__output_file_print(oa__output_file *output, oa_error **err) {
    char chunk[BUFSIZ];
    if (fseeko(output->file, 0, SEEK_SET) != 0)
        return oa__temp_file_failed(err);
    size_t length = 0;
    do
        length = fread(chunk, 1, sizeof chunk, output->file);
    while (length > 0 && fwrite(chunk, 1, length, stdout) == length);
    if (ferror(output->file))
        return oa__temp_file_failed(err);
    if (length == 0 && fflush(stdout) == 0)
        return OA_OK;
    clearerr(stdout); /* or the host would report it a second time */
    return cannot_write("standard output", err);
}

void oa__output_file_close(oa__output_file *output) {
    oa__output_file_discard(output);
    oa__output_file_unlock(output);
    oa__free(output->target);
    oa__free(output->from_store);
    oa__free(output->path);
    oa__free(output->lock_path);
    oa_value_free(output->digest);
}
