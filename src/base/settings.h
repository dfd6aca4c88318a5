/* The settings. Their table is SPRAT_SETTINGS in sprat.h.
 *
 * The process has one Settings struct, and each thread has another whose values hide the process's.
 * A snapshot is a third kind: what one thread saw of the compile settings at one moment. A compile
 * reads only a snapshot, so it may run on any thread. */
#ifndef SPRAT_BASE_SETTINGS_H
#define SPRAT_BASE_SETTINGS_H

#include "base/setting_values.h"

enum { MAX_THREADS = 1024 }; /* the most that the setting `threads` allows */

/* A null field is unset. All zeros is valid. */
typedef struct {
    SettingValue *at[SETTING_COUNT];
} Settings;

/* `current_setting` gives the value that this thread sees, and `global_setting` the one that it
 * would see if it had none of its own. Neither can fail, and neither takes a lock unless the global
 * value has changed since this thread last asked. The caller gets no reference: the value lasts
 * until the setting has changed and this thread asks for it again. */
SettingValue *current_setting(SettingId id);
SettingValue *global_setting(SettingId id);

#define VALUE_AS_FLAG(value) ((value)->is.number != 0)
#define VALUE_AS_NUMBER(value) (value)->is.number
#define VALUE_AS_TEXT(value) (value)->is.text
#define VALUE_AS_HOOK(value) (value)->is.hook

/* `setting_NAME()` is what this thread sees. `snapshot_NAME(snapshot)` reads a compile setting. */
#define X(name, kind, ...)                                                       \
    static inline SPRAT_TYPE_OF_##kind setting_##name(void)                      \
    {                                                                            \
        return VALUE_AS_##kind(current_setting(SETTING_##name));                 \
    }                                                                            \
    static inline SPRAT_TYPE_OF_##kind snapshot_##name(const Settings *snapshot) \
    {                                                                            \
        return VALUE_AS_##kind(snapshot->at[SETTING_##name]);                    \
    }
SPRAT_SETTINGS(X)
#undef X

typedef enum { SETTINGS_OF_PROCESS = SPRAT_GLOBAL, SETTINGS_OF_THREAD = SPRAT_THREAD } SettingScope;

/* Parses `text` as the value of a field. NULL unsets the field. */
Error *settings_set(SettingScope scope, const char *name, const char *text);

/* Takes over the reference to `value`. NULL unsets the field. */
void settings_store(SettingScope scope, SettingId id, SettingValue *value);

/* Reports a bad environment variable, unless a global value has replaced it. The getters work
 * without this call, and ignore such a variable. An empty variable counts as absent. */
Error *settings_read_environment(void);

/* What this thread sees of the compile settings now; the run settings are unset in it. It is valid
 * on any thread, until `settings_release`. */
Settings settings_snapshot(void);

/* As `settings_snapshot`, but it takes no references. The values last as those of `current_setting`
 * do. */
Settings settings_peek(void);

/* Changes one field of a snapshot. Empty text is the default; a run setting is an error. */
Error *settings_apply(Settings *snapshot, const char *name, const char *text);

/* A copy of this thread's own values, to release. It allocates nothing. */
Settings settings_of_thread(void);

/* Replaces this thread's own values with copies of these: a thread that works for another adopts
 * that one's `settings_of_thread`. All zeros clears them, as the thread's exit does. */
void settings_adopt(const Settings *settings);

/* As `sprat_save_settings` and `sprat_restore_settings`. */
Error *settings_save(SpratSavedSettings **out);
void settings_restore(SpratSavedSettings *saved);

Settings settings_copy(const Settings *settings);
void settings_release(Settings *settings);

#endif
