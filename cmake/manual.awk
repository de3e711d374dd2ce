# Makes the manual page from docs/options.md. It knows only the Markdown that is used there:
# headings, paragraphs, indented examples, tables of two columns, `code` and links.

function roff(text) {
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		link = substr(text, RSTART, RLENGTH)
		sub(/.*\]\(/, "", link)
		text = substr(text, 1, RSTART - 1) substr(link, 1, length(link) - 1) \
			substr(text, RSTART + RLENGTH)
	}
	gsub(/-/, "\\-", text)
	while (sub(/`/, "\\fB", text))
		sub(/`/, "\\fR", text)
	return "\\&" text
}

example && !/^    / { print ".EE\n.RE"; example = 0 }

/^# / {
	print ".TH PTSYNTH 1 \"\" \"ptsynth " version "\"\n.nh\n.ad l"
	print ".SH NAME\nptsynth \\- decode Intel PT recordings into samples and profiles"
	print ".SH SYNOPSIS"
	next
}
/^## / { print ".SH " toupper(substr($0, 4)); next }
/^$/ { paragraph = rows = 0; next }

/^\|/ {
	split($0, cells, / *\| */)
	if (++rows > 2)
		print ".TP\n" roff(cells[2]) "\n" roff(cells[3])
	next
}

!paragraph++ { print ".PP" }
/^    / {
	if (!example++)
		print ".RS 2\n.EX"
	print roff(substr($0, 5))
	next
}
{ print roff($0) }
