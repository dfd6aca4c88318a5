/* Fuzzes the reader of .npy files. What it reads must come back the same from the writer. */
#include <sys/mman.h>
#include <unistd.h>

#include "cli/npy.h"
#include "fuzz.h"

typedef struct {
    char text[32];
} Path;

static Path path_of(int descriptor)
{
    Path path;
    (void)snprintf(path.text, sizeof path.text, "/dev/fd/%d", descriptor);
    return path;
}

/* Through a pipe, which has room for it, since the writer would wait for a file to reach the disk.
 */
static void check_round_trip(SpratArray array)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (strcmp(array.type, NPY_ANY_BYTE) == 0)
        array.type = "u8";
    Path path = path_of(ends[1]);
    FileContents contents;
    require(npy_contents(path.text, &array, &contents));
    require(files_replace(&contents, 1));
    free((void *)contents.head.at);
    SpratArray again;
    require(npy_read(path_of(ends[0]).text, &again));
    CHECK(strcmp(again.type, npy_hides_type(array.type) ? NPY_ANY_BYTE : array.type) == 0);
    CHECK(again.rank == array.rank);
    CHECK(memcmp(again.dims, array.dims, array.rank * sizeof *array.dims) == 0);
    CHECK(bytes_equal((Bytes){again.data, again.size}, (Bytes){array.data, array.size}));
    array_free(&again);
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { PIPE_ROOM = 32 << 10 };
    int file = memfd_create("array", 0);
    CHECK(write(file, data, size) == (ssize_t)size);
    SpratArray array;
    if (accepted(npy_read(path_of(file).text, &array)) && array.size < PIPE_ROOM)
        check_round_trip(array);
    array_free(&array);
    npy_is_sprats(path_of(file).text);
    close(file);
    return 0;
}
