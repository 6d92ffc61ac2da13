/* The file STORE-lock beside a SQLite store. Leases are locks on its bytes, which the kernel lets
 * go when their process ends. Its contents are zeros, which keep space for when the disk is full.
 *
 * The locks cannot be on the database itself, because closing any descriptor of that file would
 * drop SQLite's own. */
#ifndef OA_STORE_LOCK_FILE_H
#define OA_STORE_LOCK_FILE_H

#include <openarmature/error.h>

/* Makes the file if need be, and tops up its space if the disk allows. The caller closes `*fd`. */
OA_CHECKED oa_status oa__lock_file_open(const char *store_path, int *fd, oa_error **err);
/* Gives up to this much of the file's space back to the disk. */
void oa__lock_file_give_up_space(const char *store_path, size_t bytes);

/* `key` is not negative. Two descriptors exclude each other, even in one process. */
OA_CHECKED oa_status oa__lock_file_try_lock(int fd, int64_t key, bool *taken, oa_error **err);
void oa__lock_file_unlock(int fd, int64_t key);

/* Tells other processes that the store is being rewritten, until the descriptor that it gives is
 * closed. That is -1 if there is no lock file, and so no process that has run anything. */
int oa__lock_file_mark_rewrite(const char *store_path);
bool oa__lock_file_shows_rewrite(const char *store_path);

#endif
