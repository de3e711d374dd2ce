#include "image/search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <libiberty/libiberty.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = { "" };
	for (size_t i = 0; i < MIN(id->size, sizeof(id->bytes)); i++)
		snprintf(text.hex + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

const char *image_path(struct image *image, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char path[PATH_MAX];
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	const char *copy = arena_string(&image->paths, path, strlen(path));
	if (!copy)
		image->images->no_memory = true;
	return copy ?: "";
}

bool read_whole_file(struct image *image, const char *path, struct buffer *contents)
{
	enum {
		STEP = 1 << 16
	};
	struct error error;
	CLEANUP(close_descriptor) int descriptor = open_regular_file(path, &error);
	contents->size = 0;
	for (char *room; descriptor >= 0 && (room = buffer_room(contents, STEP));) {
		ssize_t size = read(descriptor, room, STEP);
		if (size <= 0)
			return size == 0;
		contents->size += size;
	}
	if (contents->failed)
		image->images->no_memory = true;
	return false;
}

static struct build_id running_kernel_id(struct image *kernel)
{
	struct build_id id = { 0 };
	CLEANUP(buffer_deinit) struct buffer notes = { 0 };
	read_whole_file(kernel, "/sys/kernel/notes", &notes);
	for (struct cursor in = cursor_over(notes.bytes, notes.size); cursor_left(&in);) {
		uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		const uint8_t *name = cursor_bytes(&in, (name_size + 3) & ~3);
		const uint8_t *bytes = cursor_bytes(&in, (size + 3) & ~3);
		if (bytes && name && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			id = build_id_from(bytes, size);
	}
	return id;
}

bool is_running_kernel(struct image *kernel)
{
	if (kernel->object->build_id.size) {
		struct build_id running = running_kernel_id(kernel);
		return build_ids_match(&running, &kernel->object->build_id);
	}
	const struct recording_facts *facts = &kernel->images->recording->facts;
	struct utsname system;
	return uname(&system) == 0 && strcmp(system.release, facts->os_release ?: "") == 0 &&
	       strcmp(system.nodename, facts->host ?: "") == 0;
}

void note_attempt(struct image *image, const char *path)
{
	if (!array_push(&image->tried, path))
		image->images->no_memory = true;
	image->search.tried = image->tried.items;
	image->search.tried_count = image->tried.count;
}

/* Of the files that are turned down, the first is reported. */
static bool turn_down(struct image *image, enum image_status status, const char *path,
		      const char *reason)
{
	struct image_search *search = &image->search;
	if (search->status == IMAGE_MISSING) {
		search->status = status;
		search->path = path;
		search->reason = reason;
		search->build_id = image->file.build_id;
	}
	elf_file_deinit(&image->file);
	return false;
}

static bool refuse(struct image *image, const char *path, const struct error *error)
{
	if (error->kind == ERROR_MEMORY)
		image->images->no_memory = true;
	return turn_down(image, IMAGE_UNREADABLE, path, image_path(image, "%s", error->message));
}

static bool accept(struct image *image, const char *path)
{
	image->search.status = IMAGE_FOUND;
	image->search.path = path;
	image->search.reason = NULL;
	image->search.build_id = image->file.build_id;
	return true;
}

static bool accept_if_recorded(struct image *image, const char *path)
{
	const struct build_id *recorded = &image->object->build_id;
	if (recorded->size && !build_ids_match(recorded, &image->file.build_id))
		return turn_down(image, IMAGE_MISMATCHED, path, NULL);
	/* A debug file has the right build id, and no code. */
	struct section section = { 0 };
	while (elf_next_section(&image->file, &section))
		if (strcmp(section.name, ".text") == 0 && section.header.sh_type == SHT_NOBITS)
			return turn_down(image, IMAGE_UNREADABLE, path,
					 "it holds only debug information");
	return accept(image, path);
}

static bool try_file(struct image *image, const char *path)
{
	note_attempt(image, path);
	struct error error;
	if (access(path, F_OK) < 0 && errno != EACCES)
		return false;
	return elf_file_init(&image->file, path, &error) ? accept_if_recorded(image, path)
							 : refuse(image, path, &error);
}

static const char *cache_link(struct image *image, const char *cache, const struct build_id *id)
{
	struct build_id_text text = build_id_text(id);
	return image_path(image, "%s/.build-id/%.2s/%s", cache, text.hex, text.hex + 2);
}

/* The link leads to a directory; in old caches, to the file itself. */
static bool try_caches(struct image *image, const char *name)
{
	const struct images *images = image->images;
	for (size_t i = 0; image->object->build_id.size && i < images->cache_count; i++) {
		const char *link = cache_link(image, images->caches[i], &image->object->build_id);
		struct stat status;
		bool old = stat(link, &status) == 0 && S_ISREG(status.st_mode);
		if (try_file(image, old ? link : image_path(image, "%s/%s", link, name)))
			return true;
	}
	return false;
}

static bool try_path(struct image *image, const char *path)
{
	const char *symfs = image->images->symfs;
	/* Under --symfs, this machine's own file will do only if its build id vouches for it. */
	return try_file(image, image_path(image, "%s%s%s", symfs, *symfs && *path != '/' ? "/" : "",
					  path)) ||
	       (*symfs && image->object->build_id.size && try_file(image, path));
}

/* The kernel marks the path of a file that was unlinked, as an upgrade does. */
static const char *original_path(struct image *image)
{
	static const char mark[] = " (deleted)";
	const char *path = image->object->file ?: image->object->path;
	size_t length = strlen(path), stem = length - strlen(mark);
	if (length > strlen(mark) && strcmp(path + stem, mark) == 0 && image->object->build_id.size)
		return image_path(image, "%.*s", (int)stem, path);
	return path;
}

static bool try_own_vdso(struct image *image)
{
	const char *name = "the running kernel's vdso";
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header ||
	    (!image->object->build_id.size && strcmp(image->object->path, "[vdso]") != 0))
		return false;
	note_attempt(image, name);
	size_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
	struct error error;
	return elf_file_init_copy(&image->file, header, size, &error)
		       ? accept_if_recorded(image, name)
		       : refuse(image, name, &error);
}

static bool try_vmlinux(struct image *image)
{
	static const char *const places[][2] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
	};
	const char *given = image->images->options.vmlinux, *symfs = image->images->symfs;
	if (given)
		return try_file(image, given) ||
		       (*symfs && try_file(image, image_path(image, "%s/%s", symfs, given)));
	/* If perf found a vmlinux as it recorded, the kernel goes by that path. */
	if (try_caches(image, "elf") ||
	    (*image->object->path != '[' && try_path(image, image->object->path)))
		return true;
	const char *release = image->images->recording->facts.os_release;
	for (size_t i = 0; release && i < COUNT_OF(places); i++)
		if (try_path(image,
			     image_path(image, "%s%s%s", places[i][0], release, places[i][1])))
			return true;
	/* These names say nothing of which kernel it is. */
	return (image->object->build_id.size || *symfs) &&
	       (try_path(image, "/boot/vmlinux") || try_path(image, "vmlinux"));
}

static bool try_flat_file(struct image *image)
{
	const char *path = image->object->file ?: image->object->path;
	struct error error;
	note_attempt(image, path);
	return mapped_file_init(&image->flat_file, path, &error) ? accept(image, path)
								 : refuse(image, path, &error);
}

static bool try_named_binary(struct image *image)
{
	const struct images *images = image->images;
	return images->binary_id.size &&
	       build_ids_match(&images->binary_id, &image->object->build_id) &&
	       try_file(image, images->options.binary);
}

static bool try_places(struct image *image)
{
	const char *path = image->object->file ?: image->object->path;
	switch (image->object->kind) {
	case OBJECT_FILE:
	case OBJECT_MODULE:
		if (image->images->recording->raw)
			return try_file(image, path);
		return (*path != '[' && try_path(image, original_path(image))) ||
		       try_caches(image, "elf") || try_named_binary(image);
	case OBJECT_FLAT_FILE:
		return try_flat_file(image);
	case OBJECT_VDSO:
		return try_caches(image, "vdso") || try_own_vdso(image);
	case OBJECT_KERNEL:
		return try_vmlinux(image);
	default:
		return false;
	}
}

void search_file(struct image *image)
{
	image->search.status = IMAGE_MISSING;
	if (try_places(image) && image->file.type == ET_REL &&
	    !module_layout_init(&image->layout, &image->file))
		image->images->no_memory = true;
}

static bool has_dwarf(const struct elf_file *file)
{
	struct section section;
	return elf_section_named(file, ".debug_info", &section) ||
	       elf_section_named(file, ".zdebug_info", &section);
}

/* The CRC-32 of .gnu_debuglink, which is all that ties a file without a build id to its own. */
static uint32_t checksum(const struct elf_file *file)
{
	uint32_t of_byte[256], sum = UINT32_MAX;
	for (unsigned byte = 0; byte < 256; byte++) {
		of_byte[byte] = byte;
		for (int bit = 0; bit < 8; bit++)
			of_byte[byte] = of_byte[byte] >> 1 ^ (of_byte[byte] & 1 ? 0xedb88320 : 0);
	}
	for (size_t i = 0; i < file->size; i++)
		sum = sum >> 8 ^ of_byte[(uint8_t)sum ^ file->bytes[i]];
	return ~sum;
}

static bool try_debug_file(struct image *image, const char *path)
{
	const struct elf_file *file = &image->file;
	struct elf_file *debug = &image->debug_file;
	struct error error;
	if (!elf_file_init(debug, path, &error)) {
		if (error.kind == ERROR_MEMORY)
			image->images->no_memory = true;
		return false;
	}
	GElf_Word sum;
	struct section section;
	bool belongs = file->build_id.size
			       ? build_ids_match(&file->build_id, &debug->build_id)
			       : dwelf_elf_gnu_debuglink(file->elf, &sum) && sum == checksum(debug);
	if (belongs && (has_dwarf(debug) || elf_section_of_type(debug, SHT_SYMTAB, &section)))
		return true;
	elf_file_deinit(debug);
	return false;
}

static bool try_debug_link(struct image *image, const char *path)
{
	GElf_Word sum;
	const char *link = dwelf_elf_gnu_debuglink(image->file.elf, &sum);
	const char *symfs = image->images->symfs;
	int folder = (int)(lbasename(path) - path);
	return link &&
	       (try_debug_file(image, image_path(image, "%s%.*s%s", symfs, folder, path, link)) ||
		try_debug_file(image,
			       image_path(image, "%s%.*s.debug/%s", symfs, folder, path, link)) ||
		try_debug_file(image, image_path(image, "%s/usr/lib/debug/%.*s%s", symfs, folder,
						 path, link)));
}

/* As in perf, --symfs stands for the whole system here, so that names do not depend on this one. */
void search_debug_file(struct image *image)
{
	const struct images *images = image->images;
	const struct build_id *id = &image_file(image)->build_id;
	if (!image->file.elf || has_dwarf(&image->file))
		return;
	const char *path = original_path(image);
	if (try_debug_link(image, path) || !id->size)
		return;
	for (size_t i = 0; i < images->cache_count; i++) {
		const char *link = cache_link(image, images->caches[i], id);
		if (try_debug_file(image, image_path(image, "%s/debug", link)) ||
		    try_debug_file(image, image_path(image, "%s/elf", link)))
			return;
		if (*images->symfs)
			break;
	}
	const char *root = image_path(image, "%s/usr/lib/debug", images->symfs);
	if (!try_debug_file(image, image_path(image, "%s.debug", cache_link(image, root, id))) &&
	    !try_debug_file(image, image_path(image, "%s%s.debug", root, path)))
		try_debug_file(image, image_path(image, "%s%s", root, path));
}
