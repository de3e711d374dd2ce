/* The lines that are no samples: gaps, and the side band of the --show-*-events options. */
#include <inttypes.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "output/escape.h"
#include "output/text.h"

void print_gap(const struct ptsynth_sample *sample, struct buffer *out)
{
	buffer_string(out, " instruction trace error type 1 time ");
	if (sample->time && sample->time != PTSYNTH_NO_TIME)
		buffer_printf(out, "%" PRIu64 ".%09" PRIu64, sample->time / SECOND,
			      sample->time % SECOND);
	else
		buffer_char(out, '0');
	buffer_printf(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: ", sample->cpu,
		      sample->pid, sample->tid, sample->ip, sample->gap->cause);
	escape_text(out, sample->gap->message);
	buffer_char(out, '\n');
}

static void print_thread(struct cursor *in, const char *format, struct buffer *out)
{
	int32_t pid = (int32_t)cursor_u32(in), tid = (int32_t)cursor_u32(in);
	buffer_printf(out, format, pid, tid);
}

static void print_range(struct cursor *in, struct buffer *out)
{
	print_thread(in, " %d/%d: ", out);
	uint64_t start = cursor_u64(in), size = cursor_u64(in), offset = cursor_u64(in);
	buffer_printf(out, "[%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, start, size, offset);
}

static void print_mmap(struct cursor *in, uint16_t misc, struct buffer *out)
{
	buffer_string(out, "MMAP");
	print_range(in, out);
	buffer_string(out, misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
	escape_text(out, cursor_string(in));
}

static void print_file_identity(struct cursor in, uint16_t misc, struct buffer *out)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		unsigned size = (uint8_t)cursor_u32(&in);
		buffer_string(out, " <");
		while (size-- && cursor_left(&in))
			buffer_printf(out, "%02x", cursor_u8(&in));
		buffer_char(out, '>');
		return;
	}
	uint32_t major = cursor_u32(&in), minor = cursor_u32(&in);
	uint64_t inode = cursor_u64(&in), generation = cursor_u64(&in);
	buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, major, minor, inode, generation);
}

static void print_mmap2(struct cursor *in, uint16_t misc, struct buffer *out)
{
	buffer_string(out, "MMAP2");
	print_range(in, out);
	print_file_identity(cursor_part(in, 24), misc, out);
	uint32_t protection = cursor_u32(in), flags = cursor_u32(in);
	buffer_printf(out, "]: %c%c%c%c ", protection & PROT_READ ? 'r' : '-',
		      protection & PROT_WRITE ? 'w' : '-', protection & PROT_EXEC ? 'x' : '-',
		      flags & MAP_SHARED ? 's' : 'p');
	escape_text(out, cursor_string(in));
}

static void print_comm(struct cursor *in, uint16_t misc, struct buffer *out)
{
	struct cursor thread = cursor_part(in, 8);
	buffer_string(out, misc & PERF_RECORD_MISC_COMM_EXEC ? "COMM exec: " : "COMM: ");
	escape_text(out, cursor_string(in));
	print_thread(&thread, ":%d/%d", out);
}

static void print_task(struct cursor *in, const char *name, struct buffer *out)
{
	int32_t pid = (int32_t)cursor_u32(in), parent_pid = (int32_t)cursor_u32(in);
	int32_t tid = (int32_t)cursor_u32(in), parent_tid = (int32_t)cursor_u32(in);
	buffer_printf(out, "%s(%d:%d):(%d:%d)", name, pid, tid, parent_pid, parent_tid);
}

static void print_switch(struct cursor *in, bool cpu_wide, uint16_t misc, struct buffer *out)
{
	bool leaves = misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	buffer_printf(out, "SWITCH%s %-11s", cpu_wide ? "_CPU_WIDE" : "",
		      !leaves	  ? "IN"
		      : preempted ? "OUT preempt"
				  : "OUT");
	if (cpu_wide)
		print_thread(in, leaves ? "  next pid/tid: %5d/%-5d" : "  prev pid/tid: %5d/%-5d",
			     out);
}

static bool is_shown(const struct output_options *options, uint32_t type)
{
	if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
		return options->show_mmaps;
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
		return options->show_switches;
	return options->show_tasks &&
	       (type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT);
}

void print_side_band(const struct printer *printer, const struct layout *layout,
		     const struct ptsynth_sample *sample, struct buffer *out)
{
	struct perf_event_header header;
	memcpy(&header, sample->record, sizeof(header));
	if (!is_shown(printer->options, header.type))
		return;
	struct cursor in = cursor_over(sample->record, header.size);
	cursor_skip(&in, sizeof(header));

	print_origin(printer, layout, sample, out);
	buffer_string(out, "PERF_RECORD_");
	if (header.type == PERF_RECORD_MMAP)
		print_mmap(&in, header.misc, out);
	else if (header.type == PERF_RECORD_MMAP2)
		print_mmap2(&in, header.misc, out);
	else if (header.type == PERF_RECORD_COMM)
		print_comm(&in, header.misc, out);
	else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
		print_task(&in, header.type == PERF_RECORD_FORK ? "FORK" : "EXIT", out);
	else
		print_switch(&in, header.type == PERF_RECORD_SWITCH_CPU_WIDE, header.misc, out);
	buffer_char(out, '\n');
}
