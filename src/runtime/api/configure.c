/* The settings, as the public interface shows them. */
#include "base/settings.h"
#include "sprat.h"

#define X(name, kind, ...)                          \
    SPRAT_TYPE_OF_##kind sprat_setting_##name(void) \
    {                                               \
        return setting_##name();                    \
    }
SPRAT_SETTINGS(X)
#undef X

const SpratSetting *sprat_setting_at(int index)
{
    return index >= 0 && index < SETTING_COUNT ? &setting_table[index] : NULL;
}

static Error *check_scope(SpratOrigin scope)
{
    if (scope == SPRAT_GLOBAL || scope == SPRAT_THREAD)
        return NULL;
    return errorf(ERROR_INVALID_ARGUMENT,
                  "the scope of a setting must be SPRAT_GLOBAL or SPRAT_THREAD, not %d", scope);
}

SpratError *sprat_get_setting(SpratOrigin scope, const char *name, const SpratSettingValue **out)
{
    SettingId id = 0;
    Error *error = check_scope(scope);
    if (!error)
        error = setting_find(name, &id);
    if (!error)
        error = settings_read_environment();
    if (!error)
        *out = &(scope == SPRAT_THREAD ? current_setting(id) : global_setting(id))->is;
    return error;
}

SpratError *sprat_set_setting(SpratOrigin scope, const char *name, const char *value)
{
    Error *error = check_scope(scope);
    return error ? error : settings_set((SettingScope)scope, name, value);
}

SpratError *sprat_set_hook(SpratOrigin scope, const char *name, const SpratHook *hook)
{
    SettingId id = 0;
    SettingValue *value = NULL;
    Error *error = check_scope(scope);
    if (!error)
        error = setting_find(name, &id);
    if (!error && hook)
        error = value_of_hook(id, scope, hook, &value);
    if (!error)
        settings_store((SettingScope)scope, id, value);
    return error;
}

SpratError *sprat_save_settings(SpratSavedSettings **out)
{
    return settings_save(out);
}

void sprat_restore_settings(SpratSavedSettings *saved)
{
    settings_restore(saved);
}
