/* `dnstide ramp`: the command, and the file that its steps go into. */
#include "dnstide/cli/ramp.h"

#include "dnstide/base/interrupt.h"
#include "dnstide/cli/commands.h"
#include "dnstide/cli/messages.h"
#include "dnstide/results/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const load_args_t *load;
    FILE *file;
    uint64_t kept_bytes; /* of an earlier attempt */
    bool in_step, any_finished;
    FILE *early; /* in memory: the records before the file is opened */
    char *early_bytes;
    size_t early_size;
} ramp_output_t;

static bool open_output(ramp_output_t *output, err_t *err)
{
    const load_args_t *load = output->load;
    const char *path = load->output_path;
    if (output->kept_bytes == 0) {
        output->file = cli_output_open(path, &load->input.path, load->input.path != NULL, err);
        return output->file != NULL;
    }
    output->file = truncate(path, (off_t)output->kept_bytes) == 0 ? fopen(path, "ae") : NULL;
    return (output->file && fputc('\n', output->file) != EOF) ||
           err_system(err, errno, "cannot write %s", path);
}

static bool is_finished_step(const record_t *record)
{
    return record->kind == RECORD_SUM && record->summary->end_reason != END_INTERRUPTED &&
           record->summary->end_reason != END_ERROR;
}

static bool shows_measuring(const ramp_output_t *output, const record_t *record)
{
    switch (record->kind) {
    case RECORD_PROGRESS:
        return record->progress->phase == PHASE_SENDING && !interrupt_seen();
    case RECORD_INTERVAL:
        return record->stats->count.queries > 0;
    case RECORD_EVENT:
        return !output->in_step; /* the result of a ramp that had no step left to run */
    default:
        return is_finished_step(record);
    }
}

/* The file is opened once a measured part has begun, so that a ramp that ends sooner spares an
 * earlier one. */
static bool save_record(ramp_output_t *output, const record_t *record, err_t *err)
{
    const char *path = output->load->output_path;
    if (!output->early &&
        !(output->early = open_memstream(&output->early_bytes, &output->early_size))) {
        return err_memory(err);
    }
    if (!output->file && shows_measuring(output, record)) {
        if (!open_output(output, err)) {
            return false;
        }
        if (fflush(output->early) != 0 ||
            fwrite(output->early_bytes, 1, output->early_size, output->file) !=
                output->early_size ||
            fflush(output->file) != 0) {
            return err_system(err, errno, "cannot write %s", path);
        }
    }
    output->in_step =
        record->kind == RECORD_HEADER || (output->in_step && record->kind != RECORD_SUM);
    output->any_finished |= is_finished_step(record);
    if (!results_write(output->file ? output->file : output->early, path, record, err)) {
        return false;
    }
    /* A finished step outlasts a crash of the machine too. Pipes cannot be synced. */
    return !output->file || output->in_step || fdatasync(fileno(output->file)) == 0 ||
           errno == EINVAL || errno == EROFS || err_system(err, errno, "cannot write %s", path);
}

static bool write_record(void *context, const record_t *record, err_t *err)
{
    ramp_output_t *output = context;
    if (output->load->output_path && !save_record(output, record, err)) {
        return false;
    }
    return !output->load->json || results_write(stdout, "standard output", record, err);
}

static bool resume(ramp_t *ramp, load_args_t *load, bool seed_given, ramp_output_t *output,
                   err_t *err)
{
    const char *path = load->output_path;
    struct stat status;
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0)) {
        remarks_say(&cli_remarks, "--resume: %s has no steps yet, so the ramp starts afresh", path);
        return true;
    }
    /* Steps are added by the byte, which would wreck a compressed file. */
    FILE *file = S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    int first = file ? fgetc(file) : EOF;
    if (file) {
        fclose(file);
    }
    if (!S_ISREG(status.st_mode) || first == 0x1f) {
        return err_set(err, "--resume: %s is not a plain, uncompressed file", path);
    }
    ramp_past_t past;
    if (!ramp_resume(ramp, path, &past, err)) {
        return false;
    }
    if (seed_given && past.seed != load->run.seed) {
        return err_set(err, "--resume: the steps so far ran with --seed %ju", (uintmax_t)past.seed);
    }
    load->run.seed = past.seed;
    output->kept_bytes = past.kept_bytes;
    return true;
}

static outcome_t run_ramp(ramp_t *ramp, ramp_args_t *args, ramp_output_t *output, err_t *err)
{
    const char *path = args->load.output_path;
    outcome_t outcome = ramp_execute(ramp, &args->load.run, err);
    if (output->early) {
        fclose(output->early);
        free(output->early_bytes);
    }
    err_t failure;
    bool written = !output->file || cli_output_close(output->file, path, &failure);
    if (args->load.junit_path && !junit_write(ramp_junit(ramp), args->load.junit_path, &failure)) {
        written = false;
    }
    if (!written && outcome != OUTCOME_ERROR) {
        *err = failure;
        return OUTCOME_ERROR;
    }
    if (interrupt_seen() && (output->any_finished || output->kept_bytes > 0)) {
        remarks_say(&cli_remarks, "the finished steps are in %s; add --resume to carry on", path);
    }
    return outcome;
}

static int prepare_and_run(ramp_args_t *args, const command_line_t *line, bool seed_given)
{
    load_args_t *load = &args->load;
    err_t err;
    if (!ramp_args_plan(args, &err) || !load_prepare(load, line, &err)) {
        return cli_finish(OUTCOME_ERROR, &err);
    }
    if (load->dry_run) {
        return load_open_queries(load, &err) ? load_execute(load) : cli_finish(OUTCOME_ERROR, &err);
    }
    ramp_output_t output = {.load = load};
    args->ramp.sink = (sink_t){write_record, &output};
    args->ramp.table = load->json ? stderr : stdout;
    args->ramp.table_name = load->json ? "standard error" : "standard output";
    ramp_t *ramp = ramp_new(&args->ramp, &err);
    bool ready = ramp && (!args->resume || resume(ramp, load, seed_given, &output, &err)) &&
                 load_open_queries(load, &err) && interrupt_install(&err);
    outcome_t outcome = ready ? run_ramp(ramp, args, &output, &err) : OUTCOME_ERROR;
    ramp_free(ramp);
    args->ramp.sink = (sink_t){0};
    return cli_finish((int)outcome, &err);
}

static int ramp_main(int argc, char **argv)
{
    ramp_args_t args;
    command_line_t line;
    ramp_args_init(&args);
    uint64_t no_seed = args.load.run.seed;
    int exit_code = options_parse(&command_ramp, argc, argv, &args, &line)
                        ? prepare_and_run(&args, &line, args.load.run.seed != no_seed)
                        : line.exit_code;
    ramp_args_free(&args);
    command_line_free(&line);
    return exit_code;
}

#define LOAD offsetof(ramp_args_t, load)

const command_t command_ramp = {
    .name = "ramp",
    .summary = "run steps of rate, with repeats and variants, or search for the capacity",
    .examples =
        (const char *const[]){
            "dnstide ramp --self-test --from 5k --to 20k --step 5k --hold 1s",
            "dnstide ramp -p 5300 -d queries.txt --rates 10k,50k --repeat 5 -o ramp.jsonl",
            "dnstide ramp -p 5300 -d queries.txt --search --from 10k --to 1M --fail-if 'loss>1%'",
            NULL},
    .groups = (const option_group_t[]){{"The ramp", ramp_options, 0},
                                       {"Target", load_target_options, LOAD},
                                       {"Input", load_input_options, LOAD},
                                       {"Clients", load_client_options, LOAD},
                                       {"Each step", load_run_options, LOAD},
                                       {"Output", load_output_options, LOAD},
                                       {"Query contents", load_content_options, LOAD},
                                       {"Connections", load_stream_options, LOAD},
                                       {"Faults, with --self-test", server_fault_options,
                                        offsetof(ramp_args_t, load.faults)},
                                       {0}},
    .main = ramp_main,
};
