#include "dnstide/workload/source.h"

#include <stdlib.h>

#define BUILT_IN_COUNT 1000

static bool read_built_in(source_t *source, err_t *err)
{
    for (unsigned i = 0; i < BUILT_IN_COUNT; i++) {
        int length = snprintf((char *)source->piece, sizeof source->piece,
                              "host%u.example.test %s\n", i, i % 4 == 3 ? "AAAA" : "A");
        if (!parser_feed(&source->parser, source->piece, (size_t)length, err)) {
            return false;
        }
    }
    source->ended = true;
    return parser_finish(&source->parser, err);
}

static bool begin(source_t *source, const query_file_config_t *config, err_t *err)
{
    if (!config->path) {
        parser_init(&source->parser, config, "the built-in list");
        return config->format == QUERY_FILE_TEXT
                   ? read_built_in(source, err)
                   : err_set(err,
                             "only queries are built in; -u and -B need a file, given with -d");
    }
    source->input = input_open(config->path, err);
    if (source->input) {
        parser_init(&source->parser, config, input_name(source->input));
    }
    return source->input != NULL;
}

source_t *source_open(const query_file_config_t *config, err_t *err)
{
    source_t *source = calloc(1, sizeof *source);
    if (source ? begin(source, config, err) : err_memory(err)) {
        return source;
    }
    source_close(source);
    return NULL;
}

void source_close(source_t *source)
{
    if (source) {
        parser_free(&source->parser);
        input_close(source->input);
        free(source);
    }
}

input_status_t source_read(source_t *source, time_ns_t deadline, err_t *err)
{
    size_t size = 0;
    input_status_t status =
        input_read(source->input, source->piece, sizeof source->piece, deadline, &size, err);
    switch (status) {
    case INPUT_DATA:
        return parser_feed(&source->parser, source->piece, size, err) ? status : INPUT_FAILED;
    case INPUT_IDLE:
        return parser_pause(&source->parser, err) ? status : INPUT_FAILED;
    case INPUT_END:
        source->ended = true;
        return parser_finish(&source->parser, err) ? status : INPUT_FAILED;
    case INPUT_STOPPED:
        return status;
    default:
        return INPUT_FAILED; /* also when cut off: part of a file would be another test */
    }
}
