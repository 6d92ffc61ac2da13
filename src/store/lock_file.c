/* Opens, locks and sizes the lock file, for the SQLite driver. It assumes a local file system, as
 * SQLite's write-ahead log does. */
#include "store/lock_file.h"

#include "base/log.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Enough to copy a full write-ahead log (4 MiB) into the database, and then to log a removal. */
#define RESERVED_BYTES ((off_t)6 << 20)

/* The byte that is locked during a rewrite. No lease's key is this high. */
#define REWRITE_KEY ((int64_t)1 << 62)

/* As SQLite does for its own files, so that whoever may write to the store may take leases. */
static void copy_access(int fd, const struct stat *store) {
    if (fchmod(fd, store->st_mode & ACCESSPERMS) != 0 ||
        (geteuid() == 0 && fchown(fd, store->st_uid, store->st_gid) != 0))
        oa__log(OA_LOG_DEBUG, "the lock file keeps its own owner or mode: %s", strerror(errno));
}

static void reserve_space(int fd) {
    struct stat facts;
    struct rlimit limit;
    /* To pass the limit on a file's size would raise SIGXFSZ. */
    if (fstat(fd, &facts) != 0 || facts.st_size >= RESERVED_BYTES ||
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < (rlim_t)RESERVED_BYTES)
        return;
    /* A failure may have taken all the space that there was. */
    if (fallocate(fd, 0, 0, RESERVED_BYTES) != 0 && ftruncate(fd, facts.st_size) != 0)
        oa__log(OA_LOG_DEBUG, "the lock file keeps more space than before: %s", strerror(errno));
}

oa_status oa__lock_file_open(const char *store_path, int *fd, oa_error **err) {
    OA__AUTO(char) path = oa__format("%s-lock", store_path);
    OA_TRY(oa__made(path, err));
    *fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*fd < 0)
        return oa_fail(err, OA_ERR_IO, "cannot open its -lock file: %s", strerror(errno));
    struct stat store;
    if (stat(store_path, &store) == 0)
        copy_access(*fd, &store);
    reserve_space(*fd);
    return OA_OK;
}

static int open_existing(const char *store_path) {
    OA__AUTO(char) path = oa__format("%s-lock", store_path);
    return path ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
}

void oa__lock_file_give_up_space(const char *store_path, size_t bytes) {
    int fd = open_existing(store_path);
    if (fd < 0)
        return;
    struct stat facts;
    if (fstat(fd, &facts) != 0 ||
        ftruncate(fd, (size_t)facts.st_size > bytes ? facts.st_size - (off_t)bytes : 0) != 0)
        oa__log(OA_LOG_DEBUG, "the lock file keeps its space: %s", strerror(errno));
    close(fd);
}

static int set_lock(int fd, int64_t key, short type) {
    return fcntl(fd, F_OFD_SETLK,
                 &(struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = key, .l_len = 1});
}

oa_status oa__lock_file_try_lock(int fd, int64_t key, bool *taken, oa_error **err) {
    *taken = set_lock(fd, key, F_WRLCK) == 0;
    if (*taken || errno == EAGAIN || errno == EACCES)
        return OA_OK;
    return oa_fail(err, OA_ERR_IO, "cannot lock its -lock file: %s", strerror(errno));
}

void oa__lock_file_unlock(int fd, int64_t key) {
    if (set_lock(fd, key, F_UNLCK) != 0)
        oa__log(OA_LOG_WARNING, "a lease lasts until the store is closed: %s", strerror(errno));
}

int oa__lock_file_mark_rewrite(const char *store_path) {
    int fd = open_existing(store_path);
    if (fd >= 0 && set_lock(fd, REWRITE_KEY, F_RDLCK) != 0)
        oa__log(OA_LOG_DEBUG, "writers cannot see the rewrite: %s", strerror(errno));
    return fd;
}

bool oa__lock_file_shows_rewrite(const char *store_path) {
    int fd = open_existing(store_path);
    if (fd < 0)
        return false;
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = REWRITE_KEY, .l_len = 1};
    bool is_marked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return is_marked;
}
