#include "dnstide/experiment/merge.h"

#include "dnstide/cli/commands.h"
#include "dnstide/cli/messages.h"
#include "dnstide/experiment/verdict.h"
#include "dnstide/results/reader.h"
#include "dnstide/results/writer.h"

#include <string.h>

typedef struct {
    const char *output_path;
    FILE *output;
} merge_args_t;

static const option_t merge_options[] = {
    {'o', "output", "FILE", "write the merged result here (default: standard output)",
     option_string, .offset = offsetof(merge_args_t, output_path)},
    {0},
};

static bool write_record(void *context, const record_t *record, err_t *err)
{
    const merge_args_t *args = context;
    return results_write(
        args->output, args->output == stdout ? "standard output" : args->output_path, record, err);
}

/* The output is opened last, so that an error leaves an earlier file of its name alone. */
static bool merge_files(merge_t *merge, const string_list_t *files, merge_args_t *args, err_t *err)
{
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        sink_t sink = merge_sink(merge, strcmp(path, "-") == 0 ? "standard input" : path);
        if (!results_read(path, &sink, &cli_remarks, err)) {
            return false;
        }
    }
    if (!merge_plan(merge, err)) {
        return false;
    }
    args->output = cli_output_open(args->output_path, files->items, files->count, err);
    if (!args->output) {
        return false;
    }
    err_t later;
    bool written = merge_write(merge, &(sink_t){write_record, args}, err);
    return cli_output_close(args->output, args->output_path, written ? err : &later) && written;
}

static int run_merge(const string_list_t *files, merge_args_t *args)
{
    if (files->count == 0) {
        return cli_fail(
            "merge needs result files, as in: dnstide merge shard-*.jsonl -o all.jsonl");
    }
    err_t err;
    outcome_t outcome = OUTCOME_ERROR;
    merge_t *merge = merge_new(&cli_remarks);
    if (merge ? merge_files(merge, files, args, &err) : err_memory(&err)) {
        outcome = merge_is_whole(merge, &err) ? OUTCOME_OK : OUTCOME_INVALID;
    }
    merge_free(merge);
    return cli_finish((int)outcome, &err);
}

static int merge_main(int argc, char **argv)
{
    merge_args_t args = {0};
    command_line_t line;
    int exit_code = options_parse(&command_merge, argc, argv, &args, &line)
                        ? run_merge(&line.operands, &args)
                        : line.exit_code;
    command_line_free(&line);
    return exit_code;
}

const command_t command_merge = {
    .name = "merge",
    .summary = "add up the results of several hosts, and join resource samples to them",
    .operands = "FILE...",
    .examples = (const char *const[]){"dnstide merge shard-*.jsonl -o all.jsonl",
                                      "dnstide merge run.jsonl server.jsonl -o joined.jsonl", NULL},
    .groups = (const option_group_t[]){{"Options", merge_options, 0}, {0}},
    .main = merge_main,
};
