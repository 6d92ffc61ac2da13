/* Gives a command a path for each file among its arguments. command.c calls it. The paths go in
 * the environment, since a model could write one of its own among the arguments. An upload is a
 * file in memory, so that no crash leaves a copy behind. */
#include "tool/command_files.h"

#include "base/error.h"
#include "base/value/builders.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void oa__command_files_clear(oa__command_files *files) {
    for (size_t i = 0; i < oa_value_count(files->descriptors); i++)
        close((int)oa_value_int(oa_value_at(files->descriptors, i)));
    oa_value_free(files->descriptors);
    oa_value_free(files->paths);
}

static oa_status hold_in_memory(oa__command_files *files, const oa__buffer *bytes, oa_value **path,
                                oa_error **err) {
    int descriptor = memfd_create("upload", MFD_CLOEXEC);
    if (descriptor < 0)
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot hand a file to the command");
    if (oa_value_append_take(&files->descriptors, OA_TEMP(oa_value_new_int(descriptor)), err)) {
        close(descriptor);
        return OA_ERR_NOMEM;
    }
    for (size_t done = 0; done < bytes->length;) {
        ssize_t written = write(descriptor, bytes->bytes + done, bytes->length - done);
        if (written < 0)
            return oa__fail_errno(err, OA_ERR_IO, errno, "cannot hand a file to the command");
        done += (size_t)written;
    }
    OA__BUFFER(text);
    oa__buffer_format(&text, "/proc/%ld/fd/%d", (long)getpid(), descriptor);
    return oa__buffer_to_value(&text, path, err);
}

static oa_status offer_file(oa__command_files *files, const oa_value *file, const char *name,
                            oa_value **env, oa_error **err) {
    const oa_value *hash = oa_value_get(file, "sha256");
    const oa_value *source = oa__files_source(files->access.files, hash);
    if (!source)
        return OA_OK;
    if (!oa_value_find(files->paths, hash)) {
        OA__BUFFER(bytes);
        OA_TRY(oa__file_bytes(files->access, file, &bytes, err));
        OA_AUTO(oa_value) path = oa_value_ref(oa__field_text(source, "path"));
        if (!path)
            OA_TRY(hold_in_memory(files, &bytes, &path, err));
        OA_TRY(oa_value_put(&files->paths, hash, path, err));
    }
    return oa_value_set(env, name, oa_value_find(files->paths, hash), err);
}

static void append_key(oa__buffer *name, const oa_value *key) {
    static const char kept[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    oa__buffer_append_byte(name, '_');
    for (const char *at = oa_value_string(key); *at; at++)
        oa__buffer_append(name, strchr(kept, *at) ? at : "_", 1);
}

static oa_status offer(oa__command_files *files, const oa_value *value, oa__buffer *name,
                       oa_value **env, oa_error **err) {
    OA_TRY(oa__buffer_check(name, err));
    if (oa__is_file(value))
        return offer_file(files, value, name->bytes, env, err);
    size_t length = name->length;
    for (size_t i = 0; oa_value_at(value, i); i++) {
        if (oa_value_key_at(value, i))
            append_key(name, oa_value_key_at(value, i));
        else
            oa__buffer_format(name, "_%zu", i);
        OA_TRY(offer(files, oa_value_at(value, i), name, env, err));
        oa__buffer_truncate(name, length);
    }
    return OA_OK;
}

oa_status oa__command_files_offer(oa__command_files *files, const oa_value *arguments,
                                  oa_value **env, oa_error **err) {
    OA__BUFFER(name);
    oa__buffer_append_string(&name, "OA_FILE");
    return offer(files, arguments, &name, env, err);
}
