#include "dnstide/base/input.h"

#include "dnstide/base/interrupt.h"
#include "dnstide/base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef HAVE_ZLIB
#include <zlib.h>
#endif

typedef enum {
    CODING_UNKNOWN,
    CODING_PLAIN,
    CODING_GZIP
} coding_t;

struct input {
    char *name;
    int fd, stop_fd;
    atomic_bool stopped;
    bool is_file, ended, ignores_signals;
    off_t origin, file_size;
    coding_t coding;
#ifdef HAVE_ZLIB
    z_stream gzip;
    bool in_member;
#endif
    size_t ahead_start, ahead_end; /* read from `fd` and not yet used */
    uint8_t ahead[1 << 16];
};

static bool open_descriptors(input_t *input, const char *path, err_t *err)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to signals. */
    input->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0) {
        return err_system(err, errno, "cannot open %s", input->name);
    }
    if (S_ISDIR(status.st_mode)) {
        return err_set(err, "%s is a directory, not a file", input->name);
    }
    input->is_file = S_ISREG(status.st_mode);
    input->origin = input->is_file ? lseek(input->fd, 0, SEEK_CUR) : 0;
    input->file_size = input->is_file ? status.st_size : 0;

    input->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (input->stop_fd < 0) {
        return err_system(err, errno, "cannot open %s", input->name);
    }
#ifdef HAVE_ZLIB
    if (inflateInit2(&input->gzip, 16 + MAX_WBITS) != Z_OK) { /* 16 asks for gzip framing */
        return err_memory(err);
    }
#endif
    return true;
}

input_t *input_open(const char *path, err_t *err)
{
    input_t *input = calloc(1, sizeof *input);
    if (input) {
        input->fd = input->stop_fd = -1;
        input->name = strdup(strcmp(path, "-") == 0 ? "standard input" : path);
    }
    if (input && input->name ? open_descriptors(input, path, err) : err_memory(err)) {
        return input;
    }
    input_close(input);
    return NULL;
}

void input_close(input_t *input)
{
    if (!input) {
        return;
    }
#ifdef HAVE_ZLIB
    inflateEnd(&input->gzip);
#endif
    if (input->fd >= 0) {
        close(input->fd);
    }
    if (input->stop_fd >= 0) {
        close(input->stop_fd);
    }
    free(input->name);
    free(input);
}

static bool check_not_stopped(const input_t *input, err_t *err)
{
    if (input->stopped || (interrupt_seen() && !input->ignores_signals)) {
        return err_set(err, "interrupted while reading %s", input->name);
    }
    return true;
}

static input_status_t read_descriptor(input_t *input, void *bytes, size_t capacity,
                                      time_ns_t deadline, size_t *size, err_t *err)
{
    while (!input->ended) {
        struct pollfd waits[] = {
            {.fd = input->fd, .events = POLLIN},
            {.fd = input->stop_fd, .events = POLLIN},
            {.fd = input->ignores_signals ? -1 : interrupt_fd(), .events = POLLIN}};
        struct timespec patience = clock_to_timespec(deadline - clock_now_ns());
        int ready = ppoll(waits, COUNT_OF(waits), &patience, NULL);
        if (!check_not_stopped(input, err)) {
            return INPUT_STOPPED;
        }
        if (ready == 0) {
            return INPUT_IDLE;
        }
        ssize_t got = ready > 0 ? read(input->fd, bytes, capacity) : -1;
        if (got > 0) {
            *size = (size_t)got;
            return INPUT_DATA;
        }
        if (got < 0 && errno != EINTR && errno != EAGAIN) {
            err_format(err, errno, "cannot read %s", input->name);
            return INPUT_FAILED;
        }
        input->ended = got == 0;
    }
    return INPUT_END;
}

static input_status_t read_ahead(input_t *input, time_ns_t deadline, err_t *err)
{
    if (input->ahead_start == input->ahead_end) {
        input->ahead_start = input->ahead_end = 0;
    }
    size_t size = 0;
    input_status_t status =
        read_descriptor(input, input->ahead + input->ahead_end,
                        sizeof input->ahead - input->ahead_end, deadline, &size, err);
    input->ahead_end += size;
    return status;
}

/* Reads no more than it takes to tell, so that a slow pipe's first line is not held back. */
static input_status_t detect_coding(input_t *input, time_ns_t deadline, err_t *err)
{
    static const uint8_t magic[] = {0x1f, 0x8b, 0x08};
    while (input->coding == CODING_UNKNOWN) {
        size_t known = MIN(input->ahead_end, sizeof magic);
        if (memcmp(input->ahead, magic, known) != 0 || input->ended) {
            input->coding = CODING_PLAIN;
        } else if (known == sizeof magic) {
            input->coding = CODING_GZIP;
        } else {
            input_status_t status = read_ahead(input, deadline, err);
            if (status != INPUT_DATA && status != INPUT_END) {
                return status;
            }
        }
    }
    return INPUT_DATA;
}

#ifdef HAVE_ZLIB
static bool inflate_ahead(input_t *input, void *bytes, size_t capacity, size_t *size, err_t *err)
{
    /* Tapes and tar pad with zeros, which gzip(1) ignores too. */
    while (!input->in_member && input->ahead_start < input->ahead_end) {
        input->in_member = input->ahead[input->ahead_start] != 0;
        input->ahead_start += !input->in_member;
    }
    if (!input->in_member) {
        return true;
    }
    z_stream *gzip = &input->gzip;
    gzip->next_in = input->ahead + input->ahead_start;
    gzip->avail_in = (uInt)(input->ahead_end - input->ahead_start);
    gzip->next_out = bytes;
    gzip->avail_out = (uInt)MIN(capacity, UINT_MAX);
    int result = inflate(gzip, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
        return err_set(err, "%s holds damaged gzip data (%s)", input->name,
                       gzip->msg ? gzip->msg : zError(result));
    }
    input->ahead_start = input->ahead_end - gzip->avail_in;
    *size = (size_t)(gzip->next_out - (uint8_t *)bytes);
    if (result == Z_STREAM_END) {
        input->in_member = false;
        inflateReset(gzip);
    }
    return true;
}

static input_status_t read_gzip(input_t *input, void *bytes, size_t capacity, time_ns_t deadline,
                                size_t *size, err_t *err)
{
    for (;;) {
        if (!inflate_ahead(input, bytes, capacity, size, err)) {
            return INPUT_FAILED;
        }
        if (*size > 0) {
            return INPUT_DATA;
        }
        input_status_t status =
            input->ahead_start < input->ahead_end ? INPUT_DATA : read_ahead(input, deadline, err);
        if (status == INPUT_END && input->in_member) {
            err_format(err, 0, "%s is cut off: its gzip data has no end", input->name);
            return INPUT_CUT_OFF;
        }
        if (status != INPUT_DATA) {
            return status;
        }
    }
}
#endif

input_status_t input_read(input_t *input, void *bytes, size_t capacity, time_ns_t deadline,
                          size_t *size, err_t *err)
{
    *size = 0;
    input_status_t status =
        check_not_stopped(input, err) ? detect_coding(input, deadline, err) : INPUT_STOPPED;
    if (status != INPUT_DATA) {
        return status;
    }
    if (input->coding == CODING_GZIP) {
#ifdef HAVE_ZLIB
        return read_gzip(input, bytes, capacity, deadline, size, err);
#else
        err_format(err, 0, "%s is gzip data, which needs a build with zlib (Debian: zlib1g-dev)",
                   input->name);
        return INPUT_FAILED;
#endif
    }
    if (input->ahead_start == input->ahead_end) {
        return read_descriptor(input, bytes, capacity, deadline, size, err);
    }
    *size = MIN(capacity, input->ahead_end - input->ahead_start);
    memcpy(bytes, input->ahead + input->ahead_start, *size);
    input->ahead_start += *size;
    return INPUT_DATA;
}

void input_stop(input_t *input)
{
    input->stopped = true;
    eventfd_write(input->stop_fd, 1);
}

void input_ignore_signals(input_t *input)
{
    input->ignores_signals = true;
}

bool input_rewind(input_t *input, err_t *err)
{
    if (!input->is_file || lseek(input->fd, input->origin, SEEK_SET) < 0) {
        return err_set(err, "%s can be read only once; save it to a file", input->name);
    }
    eventfd_t stops;
    eventfd_read(input->stop_fd, &stops);
    input->stopped = false;
    input->ended = false;
    input->coding = CODING_UNKNOWN;
    input->ahead_start = input->ahead_end = 0;
#ifdef HAVE_ZLIB
    input->in_member = false;
    inflateReset(&input->gzip);
#endif
    return true;
}

const char *input_name(const input_t *input)
{
    return input->name;
}

bool input_is_file(const input_t *input)
{
    return input->is_file;
}

bool input_is_terminal(const input_t *input)
{
    return isatty(input->fd);
}

uint64_t input_known_size(const input_t *input)
{
    return input->coding == CODING_PLAIN ? (uint64_t)MAX(input->file_size - input->origin, 0) : 0;
}
