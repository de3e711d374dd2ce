/* The ways in which an option's value is read. Messages leave the option's name to the caller. */
#pragma once

#include "cli/options.h"

/* For a member of the type that the comment names. */
option_setter set_true, set_false; /* bool */
option_setter set_text; /* const char *: the last one counts */
option_setter set_list; /* const char *: all count, with commas between them */
option_setter set_spans; /* const char *: the same, with spaces */
option_setter set_byte; /* uint8_t */
option_setter set_count; /* uint32_t */
option_setter set_bytes; /* uint64_t, with k, M or G */

/* For one option each. They need no member. */
option_setter set_nothing, set_input, set_output, set_json, set_zstd, set_fields, set_itrace;
option_setter set_insn_trace, set_call_graph, set_max_stack, set_job_size;
option_setter set_elf, set_code, set_cpu_model, set_tsc_ctc_ratio;
