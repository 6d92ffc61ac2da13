/* Adds up and estimates tokens and cost, for the layers and for each kind of call. The estimates
 * assume no tokenizer, so the limiter corrects them with what servers report. */
#include "provider/usage.h"

#include <math.h>

#include "base/memory.h"
#include "document/files.h"

#include <string.h>

#define IMAGE_TOKENS 1000

static void add_tokens(int64_t *total, int64_t part) {
    if (*total < 0)
        *total = part;
    else if (part > 0 && __builtin_add_overflow(*total, part, total))
        *total = INT64_MAX;
}

void oa__usage_add(oa__usage *total, const oa__usage *part) {
    if (part->cost >= 0)
        total->cost = fmax(total->cost, 0) + part->cost;
    if (!part->answered)
        return;
    add_tokens(&total->input_tokens, part->input_tokens);
    add_tokens(&total->cache_read_tokens, part->cache_read_tokens);
    add_tokens(&total->cache_write_tokens, part->cache_write_tokens);
    add_tokens(&total->output_tokens, part->output_tokens);
    add_tokens(&total->reasoning_tokens, part->reasoning_tokens);
    add_tokens(&total->estimated_output_tokens, part->estimated_output_tokens);
    total->answered = true;
}

int64_t oa__reply_tokens(const oa_value *reply, const char *name) {
    return oa__token_count(oa_value_get(oa_value_get(reply, "usage"), name));
}

int64_t oa__token_count(const oa_value *counter) {
    bool sound = oa_value_kind(counter) == OA_KIND_INT && oa_value_int(counter) >= 0;
    return sound ? oa_value_int(counter) : OA__UNKNOWN_TOKENS;
}

bool oa__usage_repeats(const oa_value *usage, const oa_value *others) {
    static const char *const names[] = {"prompt_tokens", "completion_tokens", "input_tokens"};
    int64_t own[OA__COUNT(names)];
    int64_t sums[OA__COUNT(names)];
    for (size_t k = 0; k < OA__COUNT(names); k++) {
        own[k] = oa__token_count(oa_value_get(usage, names[k]));
        sums[k] = OA__UNKNOWN_TOKENS;
    }
    for (size_t i = 0; i < oa_value_count(others); i++) {
        int64_t other[OA__COUNT(names)];
        for (size_t k = 0; k < OA__COUNT(names); k++) {
            other[k] = oa__token_count(oa_value_get(oa_value_at(others, i), names[k]));
            add_tokens(&sums[k], other[k]);
        }
        if (memcmp(own, other, sizeof own) == 0)
            return true;
    }
    return oa_value_count(others) > 0 && memcmp(own, sums, sizeof own) == 0;
}

size_t oa__text_bytes(const oa_value *value) {
    if (oa_value_kind(value) == OA_KIND_STRING)
        return oa_value_count(value);
    const char *url = oa_value_string(oa_value_get(value, "url"));
    if (oa_value_get(value, "base64_data") || oa__is_file(value) ||
        (url && oa_value_get(value, "type"))) {
        double stated = oa_value_float(oa_value_get(value, "estimated_tokens"));
        return (size_t)fmin(fmax(stated, IMAGE_TOKENS), INT32_MAX) * OA__BYTES_PER_TOKEN;
    }
    size_t bytes = 0;
    for (size_t i = 0; i < oa_value_count(value); i++)
        bytes += oa_value_count(oa_value_key_at(value, i)) + oa__text_bytes(oa_value_at(value, i));
    return bytes;
}

int64_t oa__tokens_in(size_t text_bytes) {
    return (int64_t)((text_bytes + OA__BYTES_PER_TOKEN - 1) / OA__BYTES_PER_TOKEN);
}

int64_t oa__estimate_tokens(const oa_value *value) {
    return oa__tokens_in(oa__text_bytes(value));
}
