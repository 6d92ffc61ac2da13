/* Makes content blocks of files, and fills them with their bytes just before a call. Pipeline nodes
 * do the first, and request.c the second. From there on a file is inline data, which the record of
 * calls reduces to a digest and which events leave out. */
#include "llm/file_blocks.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "base/value/items.h"
#include "document/media_type.h"

/* For the estimate that limits and budgets start from. Vendors charge 258 to 3,000 for a page, and
 * 32 for a second of audio, which is 16 kB or more. */
enum {
    TOKENS_PER_PAGE = 2000,
    AUDIO_BYTES_PER_TOKEN = 500
};

static bool is_file_block(const oa_value *block) {
    return oa__field_is(block, "type", "file") && oa__is_file(oa_value_get(block, "file"));
}

bool oa__content_has_file(const oa_value *content) {
    for (size_t i = 0; oa_value_kind(content) == OA_KIND_LIST && oa_value_at(content, i); i++)
        if (is_file_block(oa_value_at(content, i)) || oa__content_has_file(oa_value_at(content, i)))
            return true;
    return oa__is_file(content);
}

static void push_blocks(oa_value **blocks, const oa_value *item) {
    if (oa_value_kind(item) == OA_KIND_LIST)
        for (size_t i = 0; oa_value_at(item, i); i++)
            push_blocks(blocks, oa_value_at(item, i));
    else if (oa__is_file(item))
        oa__list_push(blocks, oa_value_pack("{s:s, s:v}", "type", "file", "file", item));
    else if (!oa_value_string(item))
        oa__list_push(blocks, oa_value_ref(item));
    else if (oa_value_count(item) > 0)
        oa__list_push(blocks, oa_value_pack("{s:s, s:v}", "type", "text", "text", item));
}

oa_value *oa__content_as_blocks(const oa_value *content) {
    oa_value *blocks = oa_value_new_list();
    push_blocks(&blocks, content);
    return blocks;
}

static oa_status read_block(oa__file_access access, const oa_value *block, oa_value **out,
                            oa_error **err) {
    const oa_value *file = oa_value_get(block, "file");
    const char *media_type = oa_value_string(oa_value_get(file, "media_type"));
    const char *type = "image";
    int64_t tokens = 0;
    OA_AUTO(oa_value) derived = NULL;
    if (oa__media_type_is(media_type, OA__MEDIA_PDF)) {
        OA_TRY(oa__file_derive(access, file, OA__FILE_PAGE_COUNT, &derived, err));
        type = "document";
        tokens = (int32_t)oa_value_int(derived) * (int64_t)TOKENS_PER_PAGE;
    } else if (oa__media_type_is(media_type, "audio/")) {
        type = "audio";
        tokens = oa_value_int(oa_value_get(file, "size")) / AUDIO_BYTES_PER_TOKEN;
    } else if (!oa__media_type_is(media_type, "image/")) {
        OA_TRY(oa__file_derive(access, file, OA__FILE_TEXT, &derived, err));
        return oa__made(*out = oa_value_pack("{s:s, s:v}", "type", "text", "text", derived), err);
    }
    OA_AUTO(oa_value) source = oa_value_pack("{s:s}", "type", "inline");
    OA_AUTO(oa_value) data = NULL;
    OA_TRY(oa__file_base64(access, file, &data, err));
    oa__map_put_ref(&source, "base64_data", data);
    if (tokens > 0)
        oa__map_put(&source, "estimated_tokens", oa_value_new_int(tokens));
    *out = oa_value_pack("{s:s, s:s, s:v, s:v?, s:t}", "type", type, "media_type", media_type,
                         "name", oa_value_get(file, "name"), "detail", oa__field(block, "detail"),
                         "source", OA_MOVE(source));
    return oa__made(*out, err);
}

static oa_status read_message(oa__file_access access, oa_value **message, oa_error **err) {
    OA_AUTO(oa_value) content = oa_value_ref(oa_value_get(*message, "content"));
    for (size_t i = 0; oa_value_kind(content) == OA_KIND_LIST && oa_value_at(content, i); i++) {
        const oa_value *block = oa_value_at(content, i);
        if (!is_file_block(block))
            continue;
        OA_AUTO(oa_value) filled = NULL;
        OA_TRY(read_block(access, block, &filled, err));
        OA_TRY(oa_value_set_at(&content, i, filled, err));
    }
    return content == oa_value_get(*message, "content")
               ? OA_OK
               : oa_value_set(message, "content", content, err);
}

oa_status oa__messages_read_files(oa__file_access access, oa_value **messages, oa_error **err) {
    for (size_t i = 0; oa_value_at(*messages, i = oa__list_skip_plain(*messages, i)); i++) {
        OA_AUTO(oa_value) message = oa_value_ref(oa_value_at(*messages, i));
        if (oa__field_is(message, "role", "user"))
            OA_TRY(read_message(access, &message, err));
        if (message != oa_value_at(*messages, i))
            OA_TRY(oa_value_set_at(messages, i, message, err));
    }
    return OA_OK;
}
