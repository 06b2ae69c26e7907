/* The old values of top-level files, kept as messages in an instance's buffer. */
#pragma once

#include "recorder/system/tracefs.h"

/* What to give pk_tracefs_write() to bring back the file's present value. The caller frees it. */
char *pk_setting_value(struct tracefs_instance *instance, const char *file);

/* Each returns 0 or an errno. */
int pk_journal_prepare(struct tracefs_instance *journal);
int pk_journal_note(struct tracefs_instance *journal, struct tracefs_instance *top,
                    const char *file);

/* Restores the noted files, the last first. False when one is busy: try again. */
bool pk_journal_restore(struct tracefs_instance *journal, struct tracefs_instance *top);
