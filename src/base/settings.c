/* The settings of the process and of each thread. */
#include "base/settings.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

typedef const SettingValue *_Atomic Slot;

typedef enum { KIND_text, KIND_number, KIND_flag } Kind;

typedef struct {
    const char *name, *variable;
    size_t offset;
    SettingUse use;
    Kind kind;
    int largest;
} Field;

#define X(name, variable, use, kind, largest) \
    {#name, variable, offsetof(Settings, name), use, KIND_##kind, largest},
static const Field fields[] = {SPRAT_SETTINGS(X)};
#undef X

#define X(name, ...) ", " #name
static const char field_names[] = SPRAT_SETTINGS(X);
#undef X

static Settings of_process;
static _Thread_local Settings of_thread;

static Slot *slot(Settings *settings, size_t offset)
{
    return (Slot *)((char *)settings + offset);
}

static const SettingValue *current(size_t offset)
{
    const SettingValue *own = *slot(&of_thread, offset);
    return own ? own : *slot(&of_process, offset);
}

#define X(name, variable, use, kind, largest)                               \
    Setting_##kind setting_##name(void)                                     \
    {                                                                       \
        return setting_or_default(current(offsetof(Settings, name)))->kind; \
    }
SPRAT_SETTINGS(X)
#undef X

/* Values are kept for good, so equal ones are shared. */
typedef struct Interned {
    SettingValue value;
    struct Interned *next;
    char text[];
} Interned;

static const SettingValue *intern(const char *text, int number)
{
    static Interned *_Atomic all;
    for (const Interned *known = all; known; known = known->next)
        if (known->value.number == number && strcmp(known->text, text) == 0)
            return &known->value;

    size_t size = strlen(text) + 1;
    Interned *added = malloc(sizeof *added + size);
    if (!added)
        return NULL;
    added->value = (SettingValue){memcpy(added->text, text, size), number, number != 0};
    added->next = all;
    while (!atomic_compare_exchange_weak(&all, &added->next, added))
        continue;
    return &added->value;
}

static Error *parse_number(const Field *field, const char *text, long *number)
{
    char *end = NULL;
    *number = strtol(text, &end, 10);
    if (!*end && *number >= 1 && *number <= field->largest)
        return NULL;
    return errorf(ERROR_INVALID_ARGUMENT,
                  "the setting %s must be a whole number from 1 to %d, not \"%s\"", field->name,
                  field->largest, text);
}

static Error *parse_flag(const Field *field, const char *text, long *number)
{
    static const char *const words[] = {"0", "1", "false", "true", "off", "on", "no", "yes"};
    for (int i = 0; i < COUNT_OF(words); i++) {
        *number = i % 2;
        if (strcasecmp(text, words[i]) == 0)
            return NULL;
    }
    return errorf(ERROR_INVALID_ARGUMENT,
                  "the setting %s must be 1, true, on or yes, or 0, false, off or no, not \"%s\"",
                  field->name, text);
}

static Error *set_field(Settings *settings, const Field *field, const char *text)
{
    long number = 0;
    if (text && field->kind != KIND_text) {
        Error *error = (field->kind == KIND_flag ? parse_flag : parse_number)(field, text, &number);
        if (error)
            return error;
    }
    const SettingValue *value = text ? intern(text, (int)number) : NULL;
    if (text && !value)
        return error_out_of_memory();
    *slot(settings, field->offset) = value;
    return NULL;
}

Error *settings_set(SettingScope scope, const char *name, const char *text)
{
    Settings *settings = scope == SETTINGS_OF_THREAD ? &of_thread : &of_process;
    for (int i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(name, fields[i].name) == 0)
            return set_field(settings, &fields[i], text);
    return errorf(ERROR_INVALID_ARGUMENT, "unknown setting \"%s\"; the settings are %s", name,
                  field_names + strlen(", "));
}

Error *settings_read_environment(void)
{
    for (int i = 0; i < COUNT_OF(fields); i++) {
        const char *text = getenv(fields[i].variable);
        if (!text || !*text || *slot(&of_process, fields[i].offset))
            continue;
        Error *error = set_field(&of_process, &fields[i], text);
        if (error)
            return error_context(error, "%s", fields[i].variable);
    }
    return NULL;
}

Settings settings_snapshot(void)
{
    Settings snapshot;
    memset(&snapshot, 0, sizeof snapshot);
    for (int i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].use == SETTING_FOR_COMPILE)
            *slot(&snapshot, fields[i].offset) = current(fields[i].offset);
    return snapshot;
}
