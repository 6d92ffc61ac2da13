/* Recognises a server's refusal of a request that does not fit its model's context. window.c and
 * summary.c call it. No wire has a code for that which all its servers use, so it goes by words. */
#include "llm/window/window.h"

#include "base/memory.h"
#include "llm/wires/refusals.h"

#include <stdlib.h>
#include <string.h>

static const oa__refusal_rule wordings[] = {
    {{"context_length_exceeded"}},           /* OpenAI, Azure, Groq */
    {{"context length"}},                    /* OpenAI, vLLM, Mistral, OpenRouter, LM Studio */
    {{"context window"}},                    /* OpenAI Responses */
    {{"context size"}},                      /* llama.cpp */
    {{"exceed", "context limit"}},           /* Anthropic, counting max_tokens */
    {{"prompt is too long"}},                /* Anthropic */
    {{"request_too_large"}},                 /* Anthropic, in bytes */
    {{"input is too long"}},                 /* Bedrock */
    {{"input token count", "exceeds"}},      /* Gemini */
    {{"maximum prompt length"}},             /* xAI */
    {{"reduce the length of the messages"}}, /* Groq */
    {{"maximum model length"}},              /* vLLM */
    {{"exceeded model token limit"}},        /* Moonshot */
    {{"range of input length"}},             /* DashScope */
};

/* The model's limit follows these words. */
static const char *const limit_leads[] = {"context length is ", "context size (",
                                          "tokens > ",          "tokens allowed (",
                                          "prompt length is ",  "model length of "};

bool oa__error_is_too_long(const oa_error *error) {
    for (size_t i = 0; i < OA__COUNT(wordings); i++)
        if (oa__refusal_matches(&wordings[i], error, true))
            return true;
    return false;
}

static unsigned long long largest_number(const char *text) {
    unsigned long long largest = 0;
    for (char *end = NULL; (text = strpbrk(text, "0123456789")); text = end) {
        unsigned long long number = strtoull(text, &end, 10);
        largest = number > largest ? number : largest;
    }
    return largest;
}

double oa__too_long_share(const oa_error *error) {
    const char *text = oa_value_string(oa_error_message(error));
    for (size_t i = 0; text && i < OA__COUNT(limit_leads); i++) {
        const char *lead = strcasestr(text, limit_leads[i]);
        long long limit = lead ? strtoll(lead + strlen(limit_leads[i]), NULL, 10) : 0;
        if (limit > 0)
            return (double)limit / (double)largest_number(text);
    }
    return 1;
}
