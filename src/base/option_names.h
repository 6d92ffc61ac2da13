/* How a message names an option: as a flag in `oa`, and as a field for any other host. */
#ifndef OA_BASE_OPTION_NAMES_H
#define OA_BASE_OPTION_NAMES_H

/* Gives one of the two. */
const char *oa__option_name(const char *flag, const char *field);

#endif
