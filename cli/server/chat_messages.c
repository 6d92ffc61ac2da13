/* Converts OpenAI's messages to those of llm-provider §3, for chat.c. What cannot be converted is
 * passed on as it is, on the assumption that oa_message_check() will name it. */
#include "chat.h"

#include <stdlib.h>
#include <string.h>

static bool has(const oa_value *map, const char *key, const char *text) {
    const char *actual = cli_text_at(map, key);
    return actual && !strcmp(actual, text);
}

oa_value *serve_text_of(const oa_value *content) {
    if (oa_value_string(content))
        return oa_value_ref(content);
    char *bytes = NULL;
    size_t length = 0;
    FILE *joined = open_memstream(&bytes, &length);
    if (!joined)
        return NULL;
    for (size_t i = 0; i < oa_value_count(content); i++) {
        const oa_value *text = oa_value_get(oa_value_at(content, i), "text");
        if (has(oa_value_at(content, i), "type", "text") && oa_value_string(text))
            (void)fwrite(oa_value_string(text), 1, oa_value_count(text), joined);
    }
    oa_value *text = fclose(joined) == 0 ? oa_value_new_text(bytes, length) : NULL;
    free(bytes);
    return text;
}

/* Gives the base64 of a `data:` URL, and its media type. NULL, and no type, for any other text. */
static const char *split_data_url(const char *url, oa_value **media_type) {
    const char *type =
        url && !strncmp(url, "data:", strlen("data:")) ? url + strlen("data:") : NULL;
    const char *mark = type ? strstr(type, ";base64,") : NULL;
    if (!mark)
        return NULL;
    *media_type = oa_value_new_text(type, strcspn(type, ";"));
    return mark + strlen(";base64,");
}

static oa_value *inline_source(const char *base64) {
    return oa_value_pack("{s:s, s:s}", "type", "inline", "base64_data", base64);
}

static oa_value *convert_image(const oa_value *image) {
    const char *url = cli_text_at(image, "url");
    const oa_value *detail = oa_value_get(image, "detail");
    oa_value *type = NULL;
    const char *base64 = split_data_url(url, &type);
    if (!base64)
        return oa_value_pack("{s:s, s:{s:s, s:s}, s:v?}", "type", "image", "source", "type", "url",
                             "url", url, "detail", detail);
    return oa_value_pack("{s:s, s:t, s:t, s:v?}", "type", "image", "source", inline_source(base64),
                         "media_type", type, "detail", detail);
}

/* `file_data` is a `data:` URL, or else bare base64. */
static oa_value *convert_file(const oa_value *file) {
    const char *data = cli_text_at(file, "file_data");
    oa_value *type = NULL;
    const char *base64 = split_data_url(data, &type);
    return oa_value_pack("{s:s, s:t, s:t, s:s?}", "type", "document", "source",
                         inline_source(base64 ? base64 : data), "media_type",
                         base64 ? type : oa_value_new_string("application/pdf"), "name",
                         cli_text_at(file, "filename"));
}

static oa_value *convert_audio(const oa_value *audio) {
    return oa_value_pack("{s:s, s:t, s:s}", "type", "audio", "source",
                         inline_source(cli_text_at(audio, "data")), "media_type",
                         has(audio, "format", "wav") ? "audio/wav" : "audio/mpeg");
}

static oa_value *convert_part(const oa_value *part) {
    if (has(part, "type", "text"))
        return oa_value_pack("{s:s, s:v}", "type", "text", "text", oa_value_get(part, "text"));
    if (has(part, "type", "file"))
        return convert_file(oa_value_get(part, "file"));
    if (has(part, "type", "input_audio"))
        return convert_audio(oa_value_get(part, "input_audio"));
    return has(part, "type", "image_url") ? convert_image(oa_value_get(part, "image_url"))
                                          : oa_value_ref(part);
}

/* Names, in OpenAI's words, what oa_message_check() could only name in ours. */
static oa_status check_parts(const oa_value *content, oa_error **err) {
    for (size_t i = 0; oa_value_at(content, i); i++) {
        const oa_value *part = oa_value_at(content, i);
        const oa_value *audio = oa_value_get(part, "input_audio");
        if (has(part, "type", "file") && !cli_text_at(oa_value_get(part, "file"), "file_data"))
            return oa_fail(err, OA_ERR_INVALID,
                           "content[%zu] needs file_data, since this server has no uploaded files",
                           i);
        if (has(part, "type", "input_audio") &&
            !(cli_text_at(audio, "data") &&
              (has(audio, "format", "wav") || has(audio, "format", "mp3"))))
            return oa_fail(err, OA_ERR_INVALID,
                           "content[%zu] needs input_audio with data, and the format wav or mp3",
                           i);
    }
    return OA_OK;
}

static oa_value *convert_call(const oa_value *call) {
    const oa_value *function = oa_value_get(call, "function");
    const oa_value *text = oa_value_get(function, "arguments");
    OA_AUTO(oa_value) arguments = NULL;
    bool parsed =
        oa_value_string(text) &&
        oa_value_parse_json(oa_value_string(text), oa_value_count(text), &arguments, NULL) == OA_OK;
    return oa_value_pack("{s:v, s:v, s:v}", "id", oa_value_get(call, "id"), "name",
                         oa_value_get(function, "name"), "arguments", parsed ? arguments : text);
}

/* Anything but a list stays as it is. NULL if memory ran out. */
static oa_value *convert_each(const oa_value *items, oa_value *(*convert)(const oa_value *)) {
    if (oa_value_kind(items) != OA_KIND_LIST)
        return oa_value_pack("v", items);
    OA_AUTO(oa_value) list = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(items); i++)
        if (oa_value_append_take(&list, OA_TEMP(convert(oa_value_at(items, i))), NULL) != OA_OK)
            return NULL;
    return OA_MOVE(list);
}

static oa_value *convert_message(const oa_value *given) {
    const oa_value *content = oa_value_get(given, "content");
    const oa_value *calls = oa_value_get(given, "tool_calls");
    const char *role = has(given, "role", "developer") ? "system" : cli_text_at(given, "role");
    bool only_text = oa_value_kind(content) == OA_KIND_LIST && role &&
                     (!strcmp(role, "system") || !strcmp(role, "tool"));
    OA_AUTO(oa_value) converted_calls = convert_each(calls, convert_call);
    if (!converted_calls)
        return NULL;
    return oa_value_pack("{s:s, s:t, s:v?, s:s?}", "role", role, "content",
                         only_text ? serve_text_of(content) : convert_each(content, convert_part),
                         "tool_calls", oa_value_count(calls) ? converted_calls : NULL,
                         "tool_call_id", cli_text_at(given, "tool_call_id"));
}

/* Clients send back the empty completion of a turn with no reply, and send a blank system prompt.
 */
static bool says_nothing(const oa_value *message) {
    return (has(message, "role", "assistant") || has(message, "role", "system")) &&
           has(message, "content", "") && !oa_value_get(message, "tool_calls");
}

oa_value *serve_join_paragraphs(const oa_value *texts) {
    OA_AUTO(oa_value) blocks = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(texts); i++) {
        if (oa_value_count(oa_value_at(texts, i)) == 0)
            continue;
        OA_AUTO(oa_value) more = oa_value_pack("[{s:s, s:s}, {s:s, s:v}]", "type", "text", "text",
                                               oa_value_count(blocks) ? "\n\n" : "", "type", "text",
                                               "text", oa_value_at(texts, i));
        if (!more || oa_value_extend(&blocks, more, NULL) != OA_OK)
            return NULL;
    }
    return blocks && texts ? serve_text_of(blocks) : NULL;
}

/* OpenAI allows any number of system messages, anywhere. A provider takes one, at the start. */
static oa_status put_first(const oa_value *instructions, oa_value **out, oa_error **err) {
    *out = instructions ? oa_value_pack("[{s:s, s:t}]", "role", "system", "content",
                                        serve_join_paragraphs(instructions))
                        : oa_value_new_list();
    return cli_made(*out, err);
}

oa_status serve_read_messages(const oa_value *given, size_t first, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) instructions = NULL;
    OA_AUTO(oa_value) others = NULL;
    for (size_t i = first; i < oa_value_count(given); i++) {
        OA_AUTO(oa_value) message = convert_message(oa_value_at(given, i));
        OA_TRY(cli_made(message, err));
        if (i + 1 < oa_value_count(given) && says_nothing(message))
            continue;
        oa_status status = check_parts(oa_value_get(oa_value_at(given, i), "content"), err);
        if (status == OA_OK)
            status = oa_message_check(message, err);
        if (status)
            return oa_error_wrap(err, status, "messages[%zu]", i);
        if (has(message, "role", "system"))
            OA_TRY(oa_value_append(&instructions, oa_value_get(message, "content"), err));
        else
            OA_TRY(oa_value_append(&others, message, err));
    }
    OA_TRY(put_first(instructions, out, err));
    return oa_value_extend(out, others, err);
}
