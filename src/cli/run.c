/* `sprat run`. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/job.h"
#include "cli/npy.h"

/* Makes those above it too. */
static Error *make_folder(const char *path)
{
    char *prefix = strdup(path);
    if (!prefix)
        return error_out_of_memory();
    for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(prefix, ACCESSPERMS);
    }
    free(prefix);
    struct stat status;
    if (mkdir(path, ACCESSPERMS) == 0 ||
        (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return NULL;
    return errorf(ERROR_FAILED_PRECONDITION, "cannot make the folder %s: %s", path,
                  strerror(errno));
}

/* Files are named by number alone, with zeros in front so that they sort in order. */
static Error *write_result(const Job *job, const char *folder, int index)
{
    const SpratArray *array = &job->results->arrays[index];
    const char *name = job->description->results[index]->name;
    int digits = snprintf(NULL, 0, "%d", job->results->count - 1);
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    char *path = NULL;
    if (asprintf(&path, "%s%sresult_%0*d.npy", folder, separator, digits, index) < 0)
        return error_out_of_memory();
    Error *error = npy_write(path, array);
    if (!error) {
        print_text(stdout, path);
        printf("  %s%s", type_name(array).text, *name ? "  " : "");
        print_text(stdout, name);
        putchar('\n');
    }
    free(path);
    return error;
}

static Error *run(const Options *options)
{
    Job job;
    Error *error = job_start(options, false, &job);
    if (!error)
        error = make_folder(options->output);
    if (!error)
        error = sprat_call(job.loaded, job.arguments, job.argument_count, &job.results);
    for (int i = 0; !error && i < job.results->count; i++)
        if (!is_token(&job.results->arrays[i]))
            error = write_result(&job, options->output, i);
    job_end(&job);
    return error;
}

int run_command(int argc, char **argv)
{
    static const Subcommand subcommand = {
        "Usage: sprat run FILE [ARGUMENT.npy]... -o FOLDER [OPTION]...\n"
        "Run an executable or a program, and write result_0.npy, result_1.npy and so on.\n",
        TAKES_FILE | TAKES_ARGUMENTS | TAKES_OUTPUT | TAKES_SHAPE, run};
    return run_subcommand(&subcommand, argc, argv);
}
