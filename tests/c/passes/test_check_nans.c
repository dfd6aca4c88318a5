/* The setting check_nans, as a C program meets it. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "artifact.h"
#include "expect_error.h"
#include "sprat.h"

static Error *add_pair(SpratJit *jit, float a, float b)
{
    float x[] = {1, 2, a, b};
    SpratResults *results = NULL;
    Error *error =
        sprat_jit_call(jit, &(SpratArray){"f32", 1, (int64_t[]){4}, x, sizeof x}, 1, &results);
    sprat_results_free(results);
    return error;
}

static void only_a_new_nan_fails_and_only_on_request(void **state)
{
    (void)state;
    Artifact artifact = load_artifact("jit_pairs");
    SpratJit *jit = NULL;
    assert_null(sprat_jit_create(artifact.bytes, artifact.size, NULL, &jit));
    assert_null(add_pair(jit, INFINITY, -INFINITY));
    assert_null(sprat_set_setting(SPRAT_THREAD, "check_nans", "on"));
    expect_error(add_pair(jit, INFINITY, -INFINITY), "reduce made a NaN");
    assert_null(add_pair(jit, INFINITY, 1));
    assert_null(add_pair(jit, NAN, 1));
    sprat_jit_free(jit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_new_nan_fails_and_only_on_request)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
