/* The settings: one struct, of which the process has an instance and each thread another. */
#ifndef SPRAT_BASE_SETTINGS_H
#define SPRAT_BASE_SETTINGS_H

#include <stdbool.h>

#include "base/error.h"

enum { MAX_THREADS = 1024 };

typedef enum { SETTING_FOR_COMPILE, SETTING_FOR_RUN } SettingUse;

/* Name, environment variable, use, kind, and the largest value of a number. */
#define SPRAT_SETTINGS(X)                                                         \
    X(target, "SPRAT_TARGET", SETTING_FOR_COMPILE, text, 0)                       \
    X(dump_dir, "SPRAT_DUMP_DIR", SETTING_FOR_COMPILE, text, 0)                   \
    X(threads, "SPRAT_THREADS", SETTING_FOR_RUN, number, MAX_THREADS)             \
    X(flush_denormals, "SPRAT_FLUSH_DENORMALS", SETTING_FOR_COMPILE, flag, 0)     \
    X(fuse_multiply_add, "SPRAT_FUSE_MULTIPLY_ADD", SETTING_FOR_COMPILE, flag, 0) \
    X(profile_dir, "SPRAT_PROFILE_DIR", SETTING_FOR_RUN, text, 0)                 \
    X(fuse_loops, "SPRAT_FUSE_LOOPS", SETTING_FOR_COMPILE, flag, 0)               \
    X(vectorize, "SPRAT_VECTORIZE", SETTING_FOR_COMPILE, flag, 0)

/* The C type of each kind. A number starts at 1. */
typedef const char *Setting_text;
typedef int Setting_number;
typedef bool Setting_flag;

/* A value never changes and is never freed, so reading one needs no lock. */
typedef struct {
    Setting_text text;
    Setting_number number;
    Setting_flag flag;
} SettingValue;

/* What a field that is set nowhere reads as: no text, no number, and a flag that is on. */
static inline const SettingValue *setting_or_default(const SettingValue *value)
{
    static const SettingValue unset = {.flag = true};
    return value ? value : &unset;
}

/* A null field is unset. */
typedef struct {
#define X(name, ...) const SettingValue *_Atomic name;
    SPRAT_SETTINGS(X)
#undef X
} Settings;

/* Each getter gives this thread's value, or else the process's, or else the default. */
#define X(name, variable, use, kind, largest) Setting_##kind setting_##name(void);
SPRAT_SETTINGS(X)
#undef X

typedef enum { SETTINGS_OF_PROCESS, SETTINGS_OF_THREAD } SettingScope;

/* Parses `text` as the value of a field. NULL unsets the field. */
Error *settings_set(SettingScope scope, const char *name, const char *text);

/* Fills the process's unset fields from the environment. An empty variable counts as absent. */
Error *settings_read_environment(void);

/* What this thread sees of the compile settings now. The run settings are unset in it. */
Settings settings_snapshot(void);

#endif
