/* Recognises the usual conversation, which passes oa__messages_check() and needs no repair. */
#ifndef OA_LLM_ORDERLY_H
#define OA_LLM_ORDERLY_H

#include <openarmature/value.h>

/* True if the user begins, after any system message; no message has blocks; each tool call has an
 * id of its own and its result follows, in order; and the model is next to speak. False says
 * nothing, and is also the answer if memory runs out.
 *
 * `*memo` is NULL at first, and the caller's to free. With what an earlier call left there, a
 * conversation that has only grown is read from where that one ended. */
bool oa__messages_are_orderly(const oa_value *messages, oa_value **memo);

#endif
