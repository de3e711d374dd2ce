#include "output/output.h"

extern const struct format text_format;
extern const struct format perf_format;
extern const struct format jsonl_format;
extern const struct format folded_format;
extern const struct format svg_format;
extern const struct format pprof_format;
extern const struct format timeline_format;
extern const struct format autofdo_format;
extern const struct format llvm_format;
extern const struct format bolt_format;

const struct format *const formats[] = {
	&text_format,  &perf_format,	 &jsonl_format,	  &folded_format, &svg_format,
	&pprof_format, &timeline_format, &autofdo_format, &llvm_format,	  &bolt_format,
	NULL,
};

struct output {
	const struct format *format;
	void *state;
	struct sink *sink;
	size_t recordings;
};

const struct format *format_named(const char *name)
{
	const struct format *const *format = formats;
	while (*format && strcmp((*format)->name, name) != 0)
		format++;
	return *format;
}

bool has_ending(const char *path, const char *endings)
{
	size_t path_length = strlen(path);
	while (endings && *endings) {
		size_t length = strcspn(endings, " ");
		if (length <= path_length &&
		    strncasecmp(path + path_length - length, endings, length) == 0)
			return true;
		endings += length + strspn(endings + length, " ");
	}
	return false;
}

const struct format *format_for_path(const char *path)
{
	for (const struct format *const *format = formats; *format; format++)
		if (has_ending(path, (*format)->endings))
			return *format;
	return &text_format;
}

bool format_takes(const struct format *format, size_t recordings, struct error *error)
{
	return recordings <= 1 || format->several_recordings ||
	       error_set(error, ERROR_USAGE,
			 "the %s format takes one recording; those that add up, such as folded, "
			 "svg and pprof, take several",
			 format->name);
}

bool output_configure(const struct format *format, const struct output_options *options,
		      struct synth_options *synth_options, struct error *error)
{
	return !format->configure || format->configure(options, synth_options, error);
}

struct output *output_create(const struct format *format, const struct output_options *options,
			     struct sink *sink, struct error *error)
{
	struct output *output = malloc(sizeof(*output));
	if (!output) {
		sink_destroy(sink);
		error_no_memory(error);
		return NULL;
	}
	*output = (struct output){ .format = format, .sink = sink };
	if (format->binary && sink_is_terminal(sink))
		error_format(error, ERROR_USAGE,
			     "the %s format is binary and is not sent to a terminal; use -o FILE",
			     format->name);
	else
		output->state = format->create(options, sink, error);
	if (output->state)
		return output;
	output_destroy(output);
	return NULL;
}

static void take(void *closure, unsigned worker, const struct ptsynth_sample *sample,
		 struct buffer *out)
{
	const struct output *output = closure;
	output->format->take(output->state, worker, sample, out);
}

static void take_branches(void *closure, unsigned worker, const struct branch_list *list,
			  struct buffer *out)
{
	const struct output *output = closure;
	output->format->take_branches(output->state, worker, list, out);
}

static bool flush(void *closure, const struct buffer *out, struct error *error)
{
	const struct output *output = closure;
	if (out->failed)
		return error_no_memory(error);
	if (output->format->flush)
		return output->format->flush(output->state, out, error);
	return sink_write(output->sink, out->bytes, out->size, error);
}

bool output_write(struct output *output, const struct recording *recording, struct images *images,
		  struct synth *synth, const struct synth_options *synth_options,
		  struct error *error)
{
	const struct format *format = output->format;
	struct source source = { recording, images, synth_options };
	source.synthesized_events = synth_events(synth, &source.synthesized_event_count);
	struct consumer consumer = { output, format->ordered, take,
				     format->take_branches ? take_branches : NULL, flush };

	return format_takes(format, ++output->recordings, error) &&
	       format->begin(output->state, &source, error) && synth_run(synth, &consumer, error) &&
	       (!format->end || format->end(output->state, error)) && images_check(images, error);
}

bool output_finish(struct output *output, struct error *error)
{
	return (!output->format->finish || output->format->finish(output->state, error)) &&
	       sink_commit(output->sink, error);
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	if (output->state)
		output->format->destroy(output->state);
	sink_destroy(output->sink);
	free(output);
}
