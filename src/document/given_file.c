/* Turns what a caller gives for a file, a path or a `data:` URL, into a file value. The admission
 * of a run calls it, and a batch does to check its rows. This is the only place where a string is
 * taken as a path, and it asks first whether the host allowed that. */
#include "document/files.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "document/media_type.h"

#include <curl/curl.h>

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SCHEME "data:"
#define EXAMPLE "data:application/pdf;base64,JVBERi0..."

enum {
    MAX_HEADER_BYTES = 2048
};

/* What a path or a URL stands for. */
typedef struct content {
    oa__buffer bytes;
    oa__buffer name;
} content;

static void content_clear(content *self) {
    oa__buffer_free(&self->bytes);
    oa__buffer_free(&self->name);
}

#define CONTENT(variable) __attribute__((cleanup(content_clear))) content variable = {0}

static bool is_url(const oa_value *given) {
    return oa_value_string(given) && !strncasecmp(oa_value_string(given), SCHEME, strlen(SCHEME));
}

static void append_unescaped(oa__buffer *out, const char *text, size_t length) {
    int plain_length = 0;
    char *plain = length ? curl_easy_unescape(NULL, text, (int)length, &plain_length) : NULL;
    out->failed |= length && !plain;
    if (plain)
        oa__buffer_append(out, plain, (size_t)plain_length);
    curl_free(plain);
}

/* As browsers do, it lets line breaks and a lack of padding pass. */
static oa_status decode_base64(oa__buffer *bytes, oa_error **err) {
    OA__BUFFER(text);
    text = *bytes;
    *bytes = (oa__buffer){0};
    size_t kept = 0;
    for (size_t i = 0; i < text.length; i++)
        if (text.bytes[i] != ' ' && text.bytes[i] != '\r' && text.bytes[i] != '\n')
            text.bytes[kept++] = text.bytes[i];
    oa__buffer_truncate(&text, kept);
    oa__buffer_append(&text, "===", (4 - kept % 4) % 4);
    OA_TRY(oa__buffer_check(&text, err));
    if (!oa__base64_decode(bytes, oa__buffer_text(&text), text.length))
        return oa_fail(err, OA_ERR_INVALID, "what follows the comma of its URL is not base64");
    return oa__buffer_check(bytes, err);
}

/* `header` is what stands between the scheme and the comma, such as "text/html;name=a.html". */
static void name_upload(char *header, oa__buffer *name) {
    const char *given = strcasestr(header, "name=");
    if (given)
        append_unescaped(name, given + strlen("name="), strcspn(given, ";") - strlen("name="));
    header[strcspn(header, ";")] = '\0';
    if (!*oa__buffer_text(name)) {
        oa__buffer_truncate(name, 0);
        oa__buffer_format(name, "file%s", oa__media_type_extension(header));
    }
}

static oa_status read_url(const oa_value *url, content *out, oa_error **err) {
    const char *text = oa_value_string(url) + strlen(SCHEME);
    size_t header_length = strcspn(text, ",");
    if (!text[header_length] || header_length >= MAX_HEADER_BYTES)
        return oa_fail(err, OA_ERR_INVALID, "its URL must have the form " EXAMPLE);
    size_t length = oa_value_count(url) - strlen(SCHEME) - header_length - 1;
    if (length > OA__DOCUMENT_MAX_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "its URL is longer than %zu MiB",
                       OA__DOCUMENT_MAX_BYTES >> 20);
    char header[MAX_HEADER_BYTES] = "";
    memcpy(header, text, header_length);
    bool is_base64 = strrchr(header, ';') && !strcasecmp(strrchr(header, ';'), ";base64");
    name_upload(header, &out->name);
    append_unescaped(&out->bytes, text + header_length + 1, length);
    OA_TRY(oa__buffer_check(&out->bytes, err));
    return is_base64 ? decode_base64(&out->bytes, err) : OA_OK;
}

static oa_status check_path(const oa_value *given, oa_error **err) {
    const char *path = oa_value_string(given);
    if (!path || !*path || strlen(path) != oa_value_count(given))
        return oa_fail(err, OA_ERR_INVALID, "expected a file's path or a data: URL");
    return oa__document_check_path(path, err);
}

static oa_status read_path(const oa_value *given, content *out, oa_error **err) {
    OA_TRY(check_path(given, err));
    oa__buffer_append_text(&out->name, given);
    return oa__document_read(oa_value_string(given), &out->bytes, err);
}

static oa_value *describe(const content *file) {
    const char *name = oa__buffer_text(&file->name);
    const char *slash = strrchr(name, '/');
    name = !slash ? name : slash[1] ? slash + 1 : "file";
    return oa_value_pack("{s:s, s:s, s:I, s:t}", "name", name, "media_type",
                         oa__media_type_of(oa__buffer_text(&file->bytes), file->bytes.length, name),
                         "size", (int64_t)file->bytes.length, "sha256",
                         oa__file_hash(&file->bytes));
}

static oa_status source_of_path(const char *path, oa_value **out, oa_error **err) {
    char folder[PATH_MAX] = "";
    if (*path != '/' && !getcwd(folder, sizeof folder))
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot find the working directory");
    OA__BUFFER(whole);
    oa__buffer_format(&whole, "%s%s%s", folder, *folder ? "/" : "", path);
    return oa__made(*out = oa_value_pack("{s:t}", "path", oa__buffer_value(&whole)), err);
}

static oa_status read_source(const oa__files *files, oa_value **given, content *file,
                             oa_value **source, oa_error **err) {
    if (is_url(*given)) {
        OA_TRY(read_url(*given, file, err));
        OA__BUFFER(data);
        oa__base64_append(&data, file->bytes.bytes, file->bytes.length);
        return oa__made(*source = oa_value_pack("{s:t}", "data", oa__buffer_value(&data)), err);
    }
    if (!files->allows_paths)
        return oa_fail(err, OA_ERR_INVALID,
                       "a file must be given here as a data: URL, such as " EXAMPLE
                       ", and not as a path");
    OA_TRY(read_path(*given, file, err));
    return source_of_path(oa_value_string(*given), source, err);
}

oa_status oa__files_admit(oa_value **given, void *table, oa_error **err) {
    oa__files *files = table;
    if (oa__is_file(*given) && oa__files_source(files, oa_value_get(*given, "sha256")))
        return OA_OK;
    CONTENT(file);
    OA_AUTO(oa_value) source = NULL;
    OA_AUTO(oa_value) value = oa_value_ref(oa_value_get(*given, "file"));
    const char *pinned_path = oa_value_string(oa_value_get(*given, "path"));
    if (files->allows_paths && pinned_path && oa__is_file(value)) {
        OA_TRY(source_of_path(pinned_path, &source, err));
    } else {
        OA_TRY(read_source(files, given, &file, &source, err));
        OA_TRY(oa__buffer_check(&file.name, err));
        oa_value_free(value);
        OA_TRY(oa__made(value = describe(&file), err));
    }
    OA_TRY(oa_value_put(&files->sources, oa_value_get(value, "sha256"), source, err));
    oa__value_assign(given, value);
    return OA_OK;
}

oa_status oa__file_stand_in(oa_value **given, void *unused, oa_error **err) {
    (void)unused;
    if (!oa_value_string(*given))
        return OA_OK;
    OA_AUTO(oa_value) value = describe(&(content){.name = {.bytes = "file"}});
    OA_TRY(oa__made(value, err));
    oa__value_assign(given, value);
    return OA_OK;
}

oa_status oa__file_check_given(oa_value **given, void *unused, oa_error **err) {
    (void)unused;
    CONTENT(file);
    return is_url(*given) ? read_url(*given, &file, err) : check_path(*given, err);
}

oa_status oa__file_pin(oa_value **given, void *unused, oa_error **err) {
    (void)unused;
    if (!oa_value_string(*given) || is_url(*given))
        return OA_OK;
    OA__FILES(files);
    files.allows_paths = true;
    OA_TRY(oa__files_admit(given, &files, err));
    OA_AUTO(oa_value) pinned = oa_value_pack(
        "{s:v, s:v}", "path", oa_value_get(oa_value_at(files.sources, 0), "path"), "file", *given);
    OA_TRY(oa__made(pinned, err));
    oa__value_assign(given, pinned);
    return OA_OK;
}

static oa_status as_given(const oa__files *files, oa_value **file, oa_error **err) {
    const oa_value *source = oa__files_source(files, oa_value_get(*file, "sha256"));
    OA_AUTO(oa_value) given = oa_value_ref(oa__field_text(source, "path"));
    if (!given && oa_value_get(source, "data")) {
        char *name = curl_easy_escape(NULL, oa_value_string(oa_value_get(*file, "name")), 0);
        OA_TRY(oa__made(name, err));
        OA__BUFFER(url);
        oa__buffer_format(&url, SCHEME "%s;name=%s;base64,",
                          oa_value_string(oa_value_get(*file, "media_type")), name);
        curl_free(name);
        oa__buffer_append_text(&url, oa_value_get(source, "data"));
        OA_TRY(oa__buffer_to_value(&url, &given, err));
    }
    if (given)
        oa__value_assign(file, given);
    return OA_OK;
}

oa_status oa__files_as_given(const oa__files *files, oa_value **value, oa_error **err) {
    if (oa__is_file(*value))
        return as_given(files, value, err);
    for (size_t i = 0; files->sources && oa_value_at(*value, i); i++) {
        OA_AUTO(oa_value) item = oa_value_ref(oa_value_at(*value, i));
        OA_TRY(oa__files_as_given(files, &item, err));
        OA_TRY(oa_value_set_at(value, i, item, err));
    }
    return OA_OK;
}
