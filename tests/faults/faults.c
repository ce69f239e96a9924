// Preloaded into the server, it gives that one process the faults named by files in its folder:
//   failing-syncs   a sync of any path that contains this text fails
//   clock-offset    seconds added to the time of day
//   time-passed     seconds added to both the time of day and the monotonic clock
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST = 4096 };

// Empty if there is no such file.
static const char *setting(const char *name, char text[LONGEST]) {
    int saved = errno, file = open(name, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, LONGEST - 1);
    text[length < 0 ? 0 : length] = 0;
    if (file >= 0) close(file);
    errno = saved;
    return text;
}

static int sync_unless_failing(long call, int file) {
    char part[LONGEST], link[32], path[LONGEST] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (*setting("failing-syncs", part) && readlink(link, path, LONGEST - 1) > 0 && strstr(path, part)) {
        errno = EIO;
        return -1;
    }
    return syscall(call, file);
}

int fsync(int file) { return sync_unless_failing(SYS_fsync, file); }

int fdatasync(int file) { return sync_unless_failing(SYS_fdatasync, file); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    char text[LONGEST];
    int outcome = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += atol(setting("clock-offset", text));
    if (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) time->tv_sec += atol(setting("time-passed", text));
    return outcome;
}
