/* Gives the bytes and the text of a file value, from the table of a run's files. The `text` filter,
 * chat requests and users' steps call it. It assumes that the value may be forged, and that the
 * file may have changed since the run was given it. */
#include "document/files.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/value/builders.h"

_Thread_local oa__file_access oa__current_files;

void oa__files_clear(oa__files *files) {
    oa_value_free(files->sources);
    oa_value_free(files->derived);
    pthread_mutex_destroy(&files->lock);
}

bool oa__is_file(const oa_value *value) {
    return oa_value_count(value) == 4 && oa__field_text(value, "sha256") &&
           oa__field_text(value, "name") && oa__field_text(value, "media_type") &&
           oa_value_kind(oa_value_get(value, "size")) == OA_KIND_INT;
}

const oa_value *oa__files_source(const oa__files *files, const oa_value *hash) {
    while (files && !oa_value_find(files->sources, hash))
        files = files->outer;
    return files ? oa_value_find(files->sources, hash) : NULL;
}

oa_value *oa__file_hash(const oa__buffer *bytes) {
    uint8_t digest[OA__SHA256_BYTES];
    char hex[2 * OA__SHA256_BYTES + 1];
    oa__sha256(oa__buffer_text(bytes), bytes->length, digest);
    oa__hex_encode(digest, sizeof digest, hex);
    return oa_value_new_string(hex);
}

static oa_status fail_with_file(const oa_value *file, oa_status status, const char *type,
                                const char *problem, oa_error **err) {
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    oa_error_options options = {.type = type,
                                .message = oa_value_string(oa_value_get(file, "name"))};
    return oa_fail_with(err, status, &options, "the file cannot be used: %s", problem);
}

static oa_status read_path(const oa_value *file, const char *path, oa__buffer *out,
                           oa_error **err) {
    oa_status status = oa__document_read(path, out, NULL);
    if (status)
        return fail_with_file(file, status, OA__FILE_CHANGED,
                              "it is gone or unreadable, or this machine does not have it", err);
    OA_AUTO(oa_value) hash = oa__file_hash(out);
    OA_TRY(oa__made(hash, err));
    if (oa_value_equal(hash, oa_value_get(file, "sha256")))
        return OA_OK;
    return fail_with_file(
        file, OA_ERR_INVALID, OA__FILE_CHANGED,
        "it has changed since the run was given it: put it back and resume, or start a new run",
        err);
}

oa_status oa__file_bytes(oa__file_access access, const oa_value *file, oa__buffer *out,
                         oa_error **err) {
    const oa_value *source =
        oa__is_file(file) ? oa__files_source(access.files, oa_value_get(file, "sha256")) : NULL;
    const oa_value *data = oa_value_get(source, "data");
    if (oa__field_text(source, "path"))
        return read_path(file, oa_value_string(oa_value_get(source, "path")), out, err);
    if (oa_value_string(data) &&
        oa__base64_decode(out, oa_value_string(data), oa_value_count(data)))
        return oa__buffer_check(out, err);
    return fail_with_file(
        file, OA_ERR_INVALID, OA__FILE_NOT_GIVEN,
        source ? "the store no longer has its bytes" : "this run was not given it", err);
}

oa_status oa__file_base64(oa__file_access access, const oa_value *file, oa_value **out,
                          oa_error **err) {
    const oa_value *source = oa__files_source(access.files, oa_value_get(file, "sha256"));
    if ((*out = oa_value_ref(oa__field_text(source, "data"))))
        return OA_OK;
    OA__BUFFER(bytes);
    OA__BUFFER(encoded);
    OA_TRY(oa__file_bytes(access, file, &bytes, err));
    oa__base64_append(&encoded, bytes.bytes, bytes.length);
    oa__buffer_free(&bytes);
    return oa__buffer_to_value(&encoded, out, err);
}

static oa_status work_out(oa__file_access access, const oa_value *file, oa__file_view view,
                          oa_value **out, oa_error **err) {
    OA__BUFFER(bytes);
    OA_TRY(oa__file_bytes(access, file, &bytes, err));
    oa__document document = {oa__buffer_text(&bytes),
                             bytes.length,
                             oa_value_string(oa_value_get(file, "media_type")),
                             access.cancel,
                             view & OA__FILE_AS_LAID_OUT,
                             view & OA__FILE_WITHOUT_SCANS};
    OA_AUTO(oa_error) failure = NULL;
    int64_t pages = 0;
    oa_status status = view == OA__FILE_PAGE_COUNT ? oa__pdf_page_count(&document, &pages, &failure)
                                                   : oa__document_extract(&document, out, &failure);
    if (status == OA_OK)
        return view == OA__FILE_PAGE_COUNT ? oa__made(*out = oa_value_new_int(pages), err) : OA_OK;
    if (status == OA_ERR_CANCELLED || oa_error_is_transient(failure) ||
        oa_cancel_check(access.cancel, NULL))
        return oa__fail_again(err, failure);
    return fail_with_file(file, status, oa_error_type(failure), oa_error_summary(failure), err);
}

static oa_value *recall(oa__files *files, const char *key) {
    OA__LOCKED(&files->lock);
    return oa_value_ref(oa_value_get(files->derived, key));
}

oa_status oa__file_derive(oa__file_access access, const oa_value *file, oa__file_view view,
                          oa_value **out, oa_error **err) {
    *out = NULL;
    if (!access.files || !oa__is_file(file))
        return work_out(access, file, view, out, err);
    OA__AUTO(char) key =
        oa__format("%d %s %s", (int)view, oa_value_string(oa_value_get(file, "sha256")),
                   oa_value_string(oa_value_get(file, "media_type")));
    OA_TRY(oa__made(key, err));
    OA_AUTO(oa_value) value = recall(access.files, key);
    if (!value) {
        OA_TRY(work_out(access, file, view, &value, err));
        OA__LOCKED(&access.files->lock);
        OA_TRY(oa_value_set(&access.files->derived, key, value, err));
    }
    *out = OA_MOVE(value);
    return OA_OK;
}
