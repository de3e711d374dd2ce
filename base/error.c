#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, enum error_kind kind, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->kind = kind;
}

void error_name_subject(struct error *error, const char *subject)
{
	struct error cause = *error;
	error_format(error, cause.kind, "%s: %s", subject, cause.message);
}
