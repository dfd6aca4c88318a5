/* Loads an artifact that data/make_artifacts.py wrote. Include it after cmocka.h. */
#ifndef SPRAT_TESTS_ARTIFACT_H
#define SPRAT_TESTS_ARTIFACT_H

#include <stdint.h>
#include <stdio.h>

enum { MAX_ARTIFACT_SIZE = 1 << 14 };

typedef struct {
    uint8_t bytes[MAX_ARTIFACT_SIZE];
    size_t size;
} Artifact;

static inline Artifact load_artifact(const char *name)
{
    char path[100];
    snprintf(path, sizeof path, "tests/c/data/%s.mlirbc", name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    Artifact artifact = {0};
    artifact.size = fread(artifact.bytes, 1, sizeof artifact.bytes, file);
    assert_true(feof(file));
    fclose(file);
    return artifact;
}

#endif
