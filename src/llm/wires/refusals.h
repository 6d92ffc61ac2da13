/* What is learnt about a model from the requests that its server refuses. Lists of model names go
 * stale, so a request is first sent as the specification has it. If a refusal matches one of the
 * vendor's rules, and the rule's remedy would change the request, it is sent again that way. */
#ifndef OA_LLM_WIRES_REFUSALS_H
#define OA_LLM_WIRES_REFUSALS_H

#include <openarmature/value.h>

#include <stdatomic.h>

/* Each is a bit, and a set of them is an `unsigned`. */
typedef enum oa__remedy {
    /* Remembered for the schema, since many servers refuse only certain keywords. */
    OA__NO_NATIVE_SCHEMA = 1 << 0,
    /* For one call, since it is the history that was refused. */
    OA__NO_OLD_REASONING = 1 << 1,

    /* The rest are remembered for the model. */
    OA__NO_FORCED_TOOL = 1 << 2,
    OA__NO_STREAM_OPTIONS = 1 << 3,
    OA__NO_CACHE_MARKS = 1 << 4,
    OA__NO_ENCRYPTED_REASONING = 1 << 5,
    OA__RENAME_MAX_TOKENS = 1 << 6,
    OA__WAIVE_SIGNATURES = 1 << 7,
    OA__NO_CALL_IDS = 1 << 8,
    OA__SHORT_CALL_IDS = 1 << 9,
    OA__DECLARE_PAST_TOOLS = 1 << 10,
    OA__FILL_REASONING = 1 << 11,
    /* These change what the caller asked for, so they need lenient mode. */
    OA__ALTERNATE_ROLES = 1 << 12,
    OA__NO_TEMPERATURE = 1 << 13,
    OA__NO_TOP_P = 1 << 14,
    OA__NO_TOP_K = 1 << 15,
    OA__NO_PENALTIES = 1 << 16,
    OA__NO_TOP_P_WITH_TEMPERATURE = 1 << 17,
    OA__NO_TEMPERATURE_WITH_THINKING = 1 << 18,
    OA__NO_TOP_P_WITH_THINKING = 1 << 19,
    OA__NO_TOP_K_WITH_THINKING = 1 << 20
} oa__remedy;

/* What Gemini takes in place of the signature of a call that it did not make. */
#define OA__WAIVED_SIGNATURE "skip_thought_signature_validator"

/* A table of these ends with an empty row. */
typedef struct oa__refusal_rule {
    const char
        *words[2]; /* the server's text or code has both, in any case; the last may be NULL */
    oa__remedy remedy;
    const char *advice; /* in place of a remedy: what only the user can change */
} oa__refusal_rule;

#define OA__REFUSED_SCHEMA_SLOTS 16

/* Zero knows nothing. Threads: synchronised. */
typedef struct oa__refusal_memory {
    _Atomic unsigned remedies;
    _Atomic uint64_t schemas[OA__REFUSED_SCHEMA_SLOTS]; /* their hashes */
} oa__refusal_memory;

bool oa__refusal_matches(const oa__refusal_rule *rule, const oa_error *refusal, bool lenient);

/* The remedies for a request with this response schema, which may be NULL. */
unsigned oa__refusals_recall(oa__refusal_memory *memory, const oa_value *schema);
/* For remedies that have led to an answer. Warns, once, of each setting that they leave out. */
void oa__refusals_remember(oa__refusal_memory *memory, unsigned remedies, const oa_value *schema,
                           const char *model);

/* Takes the settings that these remedies leave out from the request's `config` and `extras`.
 * `*request` becomes NULL if memory runs out. */
void oa__refusals_drop_settings(unsigned remedies, oa_value **request);
/* The same for the remedies that concern earlier tool calls (foreign_calls.c). */
void oa__refusals_fit_calls(unsigned remedies, oa_value **request);

#endif
