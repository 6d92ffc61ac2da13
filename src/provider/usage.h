/* What requests to a model used, and estimates for what a server has not said. */
#ifndef OA_PROVIDER_USAGE_H
#define OA_PROVIDER_USAGE_H

#include <openarmature/value.h>

/* A count of tokens that is not known, or not bounded. */
#define OA__UNKNOWN_TOKENS INT64_C(-1)

/* A negative figure is unknown. */
typedef struct oa__usage {
    int64_t input_tokens;            /* the whole prompt */
    int64_t output_tokens;           /* reasoning included */
    int64_t estimated_output_tokens; /* from what arrived, if `output_tokens` is unknown */
    int64_t cache_read_tokens, cache_write_tokens; /* parts of the input */
    int64_t reasoning_tokens;                      /* a part of the output */
    double cost;
    bool answered; /* whether a provider sent anything back */
} oa__usage;

#define OA__NO_USAGE ((oa__usage){-1, -1, -1, -1, -1, -1, -1, false})

/* A sum is unknown only if both of its parts are. */
void oa__usage_add(oa__usage *total, const oa__usage *part);

/* A figure that a server reported, or OA__UNKNOWN_TOKENS if it is absent or malformed. */
int64_t oa__token_count(const oa_value *counter);
/* The same for a figure in a reply's `usage`. */
int64_t oa__reply_tokens(const oa_value *reply, const char *name);
/* Whether a reply's `usage` has the token counts of one of a list of others, or of all together. */
bool oa__usage_repeats(const oa_value *usage, const oa_value *others);
/* About how many tokens the text in a value makes. */
int64_t oa__estimate_tokens(const oa_value *value);
/* Its two halves. An image counts as the text that would cost as much. */
#define OA__BYTES_PER_TOKEN 4
size_t oa__text_bytes(const oa_value *value);
int64_t oa__tokens_in(size_t text_bytes);

#endif
