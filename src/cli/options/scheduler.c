#include "cli/options/scheduler.h"

#include <stdlib.h>

#include "base/span.h"

/* One of `count`, from 0. */
typedef struct {
    bool is_known;
    uint64_t index, count;  /* the count is 0 if its variable is not set */
    const char *count_name; /* that variable */
} Place;

static bool read_number(const char *name, uint64_t *value)
{
    const char *text = getenv(name);
    uint64_t number = 0;
    if (!text || !span_to_u64(span_of(text), &number) || number > UINT32_MAX)
        return false;
    *value = number;
    return true;
}

static Place read_place(const char *index_name, const char *count_name)
{
    Place place = {.count_name = count_name};
    place.is_known = read_number(index_name, &place.index);
    read_number(count_name, &place.count);
    return place;
}

/* This job among those of a Slurm array, such as --array=10-40:10, or of a Kubernetes Job. */
static bool find_job(Place *job, Error *error)
{
    *job = read_place("SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT");
    if (!job->is_known) {
        *job = read_place("JOB_COMPLETION_INDEX", "JOB_COMPLETIONS");
        return true;
    }
    uint64_t first = 0, step = 1, last = 0;
    read_number("SLURM_ARRAY_TASK_MIN", &first);
    read_number("SLURM_ARRAY_TASK_STEP", &step);
    step = step ? step : 1;
    bool ends_evenly = !job->count || !read_number("SLURM_ARRAY_TASK_MAX", &last) ||
                       last == first + (job->count - 1) * step;
    if (!ends_evenly || job->index < first || (job->index - first) % step != 0)
        return error_set(error, "auto needs a Slurm array with evenly spaced indexes, such as "
                                "--array=0-7; for any other list give I/N");
    job->index = (job->index - first) / step;
    return true;
}

/* This process among those that mpirun or srun started in its job. */
static Place find_task(bool job_is_one_of_many)
{
    /* Under mpirun in a Slurm job, Slurm's variables number the nodes and not the processes. */
    Place task = read_place("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
    if (task.is_known)
        return task;
    task = read_place("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
    if (task.count)
        return task;
    /* Only srun sets that count. A batch script is told that it is task 0 of --ntasks, although
     * nothing starts the others, so in an array it is its job's one process. */
    if (job_is_one_of_many && task.index == 0)
        return (Place){0};
    return read_place("SLURM_PROCID", "SLURM_NTASKS");
}

bool scheduler_find_shard(uint64_t *index, uint64_t *count, Error *error)
{
    Place job;
    if (!find_job(&job, error))
        return false;
    Place task = find_task(job.is_known);
    if (!job.is_known && !task.is_known)
        return error_set(error, "auto needs Open MPI, Slurm or a Kubernetes Indexed Job, but none "
                                "of OMPI_COMM_WORLD_RANK, SLURM_PROCID, SLURM_ARRAY_TASK_ID and "
                                "JOB_COMPLETION_INDEX is set");
    if (job.is_known && task.is_known && !task.count)
        return error_set(error, "the number of processes in each job is unknown: set %s",
                         task.count_name);
    const Place ONLY = {.count = 1};
    job = job.is_known ? job : ONLY;
    task = task.is_known ? task : ONLY;
    *index = job.index * task.count + task.index;
    *count = *count ? *count : job.count * task.count;
    return *count || error_set(error, "the number of shards is unknown: set %s or say auto/N",
                               job.count ? task.count_name : job.count_name);
}
