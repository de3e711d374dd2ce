/* All that the command says on standard error, but for its progress. */
#pragma once

#include "cli/command.h"

/* Whatever the arguments hold, no control character reaches the terminal. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Says the warnings from `first` on, and returns how many there are. */
size_t say_warnings(const struct command *command, const struct ptsynth *trace, size_t first);

/* `damaged` is a recording that had gaps, or NULL. */
void say_closing_line(const struct command *command, const struct ptsynth_totals *totals,
		      const char *damaged);

void say_statistics(const struct ptsynth_totals *totals, double seconds);
