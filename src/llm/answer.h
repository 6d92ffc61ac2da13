/* A response as an agent or a node takes it. They have no caller to look at its finish reason. */
#ifndef OA_LLM_ANSWER_H
#define OA_LLM_ANSWER_H

#include <openarmature/step.h>

/* Fails, saying which, if the reply was cut off, filtered, refused or empty. With
 * `allow_incomplete` it keeps the text instead: the message loses its tool calls, and gains the
 * key `finish_reason`. Text is no answer where a schema was given, so that needs `parsed`. */
OA_CHECKED oa_status oa__answer_accept(oa_step *step, oa_value **response, bool allow_incomplete,
                                       bool has_schema, oa_error **err);

/* `parsed`, or else `text`. */
const oa_value *oa__answer_of(const oa_value *response);

/* Appends the response's message to a conversation, unless it is empty. No later request could
 * hold that one. */
OA_CHECKED oa_status oa__answer_record(const oa_value *response, oa_value **messages,
                                       oa_error **err);

#endif
