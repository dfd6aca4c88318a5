/* Classifies a point with the network that spirals.py saved. It needs only libsprat_runtime:
 *
 *   cc spirals.c $(pkg-config --cflags --libs sprat_runtime) -o spirals
 *   ./spirals spirals.sprat -0.21 0.45 */
#include <sprat.h>
#include <stdio.h>
#include <stdlib.h>

static void check(SpratError *error)
{
    if (error) {
        fprintf(stderr, "%s\n", sprat_error_message(error));
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: spirals FILE X Y\n", stderr);
        return EXIT_FAILURE;
    }
    SpratExecutable *executable = NULL;
    SpratLoadedExecutable *model = NULL;
    check(sprat_executable_read(argv[1], &executable));
    check(sprat_load(executable, NULL, &model));
    sprat_executable_free(executable);

    float point[2] = {strtof(argv[2], NULL), strtof(argv[3], NULL)}, chances[3];
    SpratArray argument = {"f32", 1, (int64_t[]){2}, point, sizeof point};
    SpratArray result = {"f32", 1, (int64_t[]){3}, chances, sizeof chances};
    check(sprat_run(model, &argument, 1, &result, 1));

    for (int arm = 0; arm < 3; arm++)
        printf("arm %d: %.3f\n", arm, chances[arm]);
    sprat_unload(model);
    return EXIT_SUCCESS;
}
