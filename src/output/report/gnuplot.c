#include "dnstide/output/report/gnuplot.h"

#include "dnstide/base/command.h"
#include "dnstide/base/macros.h"
#include "dnstide/output/report/markup.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STREAMS 3 /* standard input, output and error */

static bool fill(int fd, const buffer_t *from)
{
    for (size_t done = 0; done < from->size;) {
        ssize_t written = pwrite(fd, from->bytes + done, from->size - done, (off_t)done);
        if (written < 0) {
            return false;
        }
        done += (size_t)written;
    }
    return true;
}

static bool drain(int fd, buffer_t *into)
{
    uint8_t chunk[16384];
    ssize_t got = 0;
    for (off_t done = 0; (got = pread(fd, chunk, sizeof chunk, done)) > 0; done += got) {
        buffer_append(into, chunk, (size_t)got);
    }
    return got == 0 && !into->failed;
}

/* In a process group of its own, since the Ctrl-C that ends a test must not end its drawing. */
static int spawn(const int *fds, pid_t *child)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int i = 0; i < STREAMS; i++) {
        posix_spawn_file_actions_adddup2(&files, fds[i], i);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {"gnuplot", "--default-settings", NULL};
    int error = posix_spawnp(child, arguments[0], &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static bool explain_failure(int errors_fd, int status, err_t *err)
{
    buffer_t said = {0};
    drain(errors_fd, &said);
    while (said.size > 0 && said.bytes[said.size - 1] <= ' ') {
        said.size--;
    }
    const char *text = buffer_text(&said);
    const char *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    err_set(err, "gnuplot failed with status %d%s%s", status, *last ? ": " : "",
            last + strspn(last, " \t"));
    buffer_free(&said);
    return false;
}

static bool converse(const int *fds, const buffer_t *script, buffer_t *image, err_t *err)
{
    if (fds[0] < 0 || fds[1] < 0 || fds[2] < 0 || !fill(fds[STDIN_FILENO], script)) {
        return err_system(err, errno, "cannot pass a script to gnuplot");
    }
    pid_t child = 0;
    int error = spawn(fds, &child);
    if (error == ENOENT) {
        return err_set(err, "charts need gnuplot, which is not on the PATH; on Debian, install "
                            "gnuplot-nox");
    }
    if (error != 0) {
        return err_system(err, error, "cannot run gnuplot");
    }
    int status = 0;
    if (!command_ended(child, true, &status) || status != 0) {
        return explain_failure(fds[STDERR_FILENO], status, err);
    }
    return drain(fds[STDOUT_FILENO], image) ||
           err_system(err, errno, "cannot read gnuplot's image");
}

/* Files in memory need no cleaning up, and cannot fill up and block as pipes do. */
static bool run_gnuplot(const buffer_t *script, buffer_t *image, err_t *err)
{
    int fds[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        fds[i] = memfd_create("gnuplot", MFD_CLOEXEC);
    }
    bool ran = converse(fds, script, image, err);
    for (int i = 0; i < STREAMS; i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
        }
    }
    return ran;
}

bool gnuplot_check(err_t *err)
{
    buffer_t nothing = {0};
    buffer_t output = {0};
    bool ran = run_gnuplot(&nothing, &output, err);
    buffer_free(&output);
    return ran;
}

static bool wrap_svg(buffer_t *out, const char *svg, const chart_t *chart, const picture_t *picture,
                     picture_extent_t extent, const char *id)
{
    if (id) {
        buffer_printf(out, "<svg role=\"img\" aria-label=\"%s: ", chart->kind->title);
        markup_html(out, picture->first->title);
        buffer_printf(out, " %s\"", picture->first->quantity->caption);
    } else {
        buffer_printf(out,
                      "<svg xmlns=\"http://www.w3.org/2000/svg\" "
                      "xmlns:xlink=\"http://www.w3.org/1999/xlink\" width=\"%d\" height=\"%d\" "
                      "style=\"image-rendering:pixelated\"",
                      extent.width, extent.height);
    }
    buffer_printf(out, " viewBox=\"0 0 %d %d\">", extent.width, extent.height);
    bool found = markup_svg_content(out, svg, id ? id : "");
    buffer_printf(out, "</svg>\n");
    return found;
}

bool gnuplot_draw(buffer_t *out, chart_t *chart, const picture_t *picture, const char *id,
                  err_t *err)
{
    buffer_t script = {0};
    buffer_t image = {0};
    picture_extent_t extent = script_write(&script, chart, picture);
    bool drawn = ((!script.failed && !chart->pool.failed) || err_memory(err)) &&
                 run_gnuplot(&script, &image, err);
    if (drawn && picture->format == IMAGE_SVG) {
        drawn = wrap_svg(out, buffer_text(&image), chart, picture, extent, id) ||
                err_set(err, "gnuplot drew no image");
    } else if (drawn) {
        buffer_append(out, image.bytes, image.size);
        drawn = image.size > 0 || err_set(err, "gnuplot drew no image");
    }
    buffer_free(&script);
    buffer_free(&image);
    return drawn;
}

const char *chart_footnote(chart_t *chart)
{
    if (chart->merged_s == 0) {
        return chart->left_out;
    }
    return pool_printf(&chart->pool, "Intervals are merged, %s at a time; %s.%s%s",
                       unit_text(UNIT_TIME, chart->merged_s).text, chart->kind->merging,
                       chart->left_out ? " " : "", chart->left_out ? chart->left_out : "");
}

bool gnuplot_draw_chart(buffer_t *out, chart_t *chart, image_format_t format, const char *title,
                        err_t *err)
{
    size_t count = chart->panel_count;
    size_t columns = count > 8 ? 3 : count > 3 ? 2 : 1;
    picture_t picture = {.format = format,
                         .size = {columns > 1 ? 520 : 900, count > 1 ? 200 : 320, true},
                         .first = chart->first,
                         .count = count,
                         .columns = columns,
                         .title = title ? title : chart->kind->title,
                         .footnote = chart_footnote(chart)};
    return gnuplot_draw(out, chart, &picture, NULL, err);
}
