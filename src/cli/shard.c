#include "dnstide/cli/shard.h"

#include "dnstide/base/macros.h"
#include "dnstide/base/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SHARDS 65536

/* Open MPI comes before Slurm: under mpirun inside a Slurm job, Slurm's rank is the launcher's. */
static const struct {
    const char *rank, *size;
} launchers[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"SLURM_PROCID", "SLURM_NTASKS"},
                 {"JOB_COMPLETION_INDEX", NULL}};

static bool ask_launcher(const char **rank, const char **size, err_t *err)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        *rank = getenv(launchers[i].rank);
        if (*rank) {
            *size = *size || !launchers[i].size ? *size : getenv(launchers[i].size);
            return *size || err_set(err, "%s gives the rank but not the count; use --shard auto/N",
                                    launchers[i].rank);
        }
    }
    return err_set(err, "found none of OMPI_COMM_WORLD_RANK, SLURM_PROCID and "
                        "JOB_COMPLETION_INDEX; use mpirun, srun or an indexed Job, or give I/N");
}

bool shard_parse(const char *text, uint32_t *index, uint32_t *count, err_t *err)
{
    char first[32];
    size_t length = strcspn(text, "/");
    snprintf(first, sizeof first, "%.*s", (int)length, text);
    const char *rank = first;
    const char *size = text[length] ? text + length + 1 : NULL;
    if (strcmp(first, "auto") == 0 && !ask_launcher(&rank, &size, err)) {
        return err_set(err, "--shard '%.50s': %s", text, err->text);
    }
    uint64_t i = 0;
    uint64_t n = 0;
    if (!size || !units_parse_count(rank, &i) || !units_parse_count(size, &n) || i >= n ||
        n > MAX_SHARDS) {
        return err_set(err,
                       "--shard '%.50s': expected I/N with I from 0 to N - 1 and N up to %d, auto "
                       "or auto/N%s%.20s",
                       text, MAX_SHARDS, rank == first ? "" : "; the launcher's rank is ",
                       rank == first ? "" : rank);
    }
    *index = (uint32_t)i;
    *count = (uint32_t)n;
    return true;
}
