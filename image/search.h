/* Where files are sought. A file is taken only if it has the build id that was recorded. */
#pragma once

#include "base/buffer.h"
#include "image/image.h"

/* Sets the image's `file` and `search`. */
void search_file(struct image *image);
void search_debug_file(struct image *image);

/* A path that lives as long as the image, whose lock the caller holds. */
const char *image_path(struct image *image, const char *format, ...) PRINTF_LIKE(2);

/* Lists a place among those that were tried. */
void note_attempt(struct image *image, const char *path);

/* Reads a whole regular file, also one from /proc or /sys, which cannot be mapped. */
bool read_whole_file(struct image *image, const char *path, struct buffer *contents);

/* Whether the recording was made under the kernel that runs now, if perhaps in another boot. */
bool is_running_kernel(struct image *kernel);
