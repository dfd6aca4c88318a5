/* Runs a group of tests once for each CPU target, as "NAME on TARGET".
 *
 * A test whose target this machine cannot run may still build and verify code for it. It is then
 * reported as skipped, never as passed, so the totals show what a machine has left untested. A
 * target with an extension is tried only where it runs. */
#ifndef SPRAT_TESTS_EACH_TARGET_H
#define SPRAT_TESTS_EACH_TARGET_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "target/target.h"

/* The target of the test that is running. */
const Target *tested_target(void);

/* Takes the place of `cmocka_run_group_tests`, and returns the number of failures. */
#define RUN_ON_EACH_TARGET(tests, setup, teardown) \
    run_on_each_target(tests, COUNT_OF(tests), setup, teardown)
int run_on_each_target(const struct CMUnitTest *tests, int count, CMFixtureFunction setup,
                       CMFixtureFunction teardown);

#endif
