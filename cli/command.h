/* A command line, read into the structs of the public API. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "ptsynth/ptsynth.h"

enum action {
	ACTION_SAMPLES, /* the main job, and `script` */
	ACTION_INFO,
	ACTION_DUMP,
	ACTION_VERIFY,
};

struct command {
	enum action action;
	ARRAY(const char *) files;
	struct ptsynth_input input;
	struct ptsynth_options options;
	struct ptsynth_output output;
	bool quiet, strict, stats, help, version;

	/* What the structs above point to. */
	ARRAY(const char *) fields;
	ARRAY(struct ptsynth_code) code;
	struct arena strings;
};

/* Deinitialize the command even if this fails. */
bool command_init(struct command *command, int argc, char **argv, struct error *error);
void command_deinit(struct command *command);
