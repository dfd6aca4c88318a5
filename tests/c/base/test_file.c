/* Reading and replacing whole files. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/file.h"
#include "expect_error.h"

static char folder[] = "/tmp/sprat-file-XXXXXX";

static Error *put(const char *path, const char *text)
{
    return file_replace(path, (Bytes){(const uint8_t *)text, strlen(text)});
}

static void assert_holds(const char *path, const char *text)
{
    Bytes bytes;
    assert_null(file_read(path, 100, &bytes));
    assert_int_equal(bytes.size, strlen(text));
    assert_string_equal((const char *)bytes.at, text);
    free((void *)bytes.at);
}

static void replacing_keeps_links_and_modes(void **state)
{
    (void)state;
    assert_null(put("file", "old"));
    assert_int_equal(chmod("file", 0640), 0);
    assert_int_equal(symlink("file", "link"), 0);
    assert_null(put("link", "newer"));
    assert_holds("file", "newer");
    struct stat status;
    assert_int_equal(stat("file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
    assert_int_equal(unlink("link"), 0);
}

static void a_failed_write_leaves_the_old_file(void **state)
{
    (void)state;
    assert_null(put("file", "old"));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    Error *error = put("file", "more than four bytes");
    setrlimit(RLIMIT_FSIZE, &before);
    expect_error(error, "cannot write file: File too large");
    assert_holds("file", "old");
}

static void errors_name_the_path(void **state)
{
    (void)state;
    Bytes bytes;
    expect_error(file_read("absent", 100, &bytes), "cannot read absent");
    expect_error(file_read(".", 1 << 20, &bytes), "Is a directory");
    expect_error(file_read("/dev/zero", 10000, &bytes), "limit of 10000");
    expect_error(put("absent/file", ""), "cannot write absent/file");
}

static int enter_folder(void **state)
{
    (void)state;
    return !mkdtemp(folder) || chdir(folder);
}

/* This fails if a temporary file was left behind. */
static int remove_folder(void **state)
{
    (void)state;
    return unlink("file") || rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replacing_keeps_links_and_modes),
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(errors_name_the_path),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
