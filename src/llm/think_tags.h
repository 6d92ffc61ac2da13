/* Splits text that opens with <think>...</think> into reasoning and answer, as it arrives. */
#ifndef OA_LLM_THINK_TAGS_H
#define OA_LLM_THINK_TAGS_H

#include "base/buffer.h"

typedef enum oa__think_phase {
    OA__THINK_UNDECIDED,
    OA__THINK_INSIDE,
    OA__THINK_CLOSED, /* in the white space after the closing tag */
    OA__THINK_ANSWERING
} oa__think_phase;

/* Zero is the start of a reply. */
typedef struct oa__think_splitter {
    oa__think_phase phase;
    const char *closing_tag;
    char held[64]; /* the end of the text so far, if it may yet turn out to be a tag */
    size_t held_length;
} oa__think_splitter;

/* Appends what is now certain to the two buffers. With `last`, nothing is held back. */
void oa__think_split(oa__think_splitter *self, const oa_value *text, bool last,
                     oa__buffer *reasoning, oa__buffer *answer);

/* The message, with such reasoning moved from its text to a block. NULL if memory ran out. */
oa_value *oa__think_separate(const oa_value *message);

#endif
