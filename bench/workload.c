/*
 * The programs that the benchmark records: `workload compress|library|interpret|threads`. Each runs
 * until it is killed. Recording begins at work(), so what main() prepares is left out.
 */
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_SIZE (1 << 16)
#define HASH_SIZE (1 << 12)
#define WORD_COUNT 400
#define CODE_SIZE 4096
#define BATCH 24
#define SEPARATE __attribute__((noinline))

static char words[WORD_COUNT][12], text[TEXT_SIZE + 300];
static uint8_t bytecode[CODE_SIZE];
static regex_t pattern;
static volatile uint64_t sink;

static unsigned next_random(void)
{
	static _Thread_local uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return state >> 33;
}

/* Some words are far more common than others, as in real text. */
static const char *random_word(void)
{
	return words[next_random() % (1 + next_random() % WORD_COUNT)];
}

static SEPARATE unsigned longest_match(const uint16_t *earlier, unsigned at, unsigned candidate)
{
	unsigned best = 1;
	for (int tries = 0; candidate && candidate < at && tries < 32; tries++) {
		unsigned length = 0;
		while (length < 258 && text[candidate + length] == text[at + length])
			length++;
		best = length > best ? length : best;
		candidate = earlier[candidate];
	}
	return best;
}

/* LZ77 with hash chains: conditional branches in tight loops. */
static void *compress(void *unused)
{
	static uint16_t latest[HASH_SIZE], earlier[TEXT_SIZE];
	for (unsigned at = 0, covered = 0;; at = (at + 1) % TEXT_SIZE, covered--) {
		unsigned hash = (text[at] * 1089 + text[at + 1] * 33 + text[at + 2]) % HASH_SIZE;
		if (!covered)
			sink = covered = longest_match(earlier, at, latest[hash]);
		earlier[at] = latest[hash];
		latest[hash] = at;
	}
	return unused;
}

static int compare_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Formatting, sorting, trees and regular expressions in libc: calls, and much different code. */
static void *library(void *unused)
{
	for (;;) {
		char *lines[BATCH], line[64];
		void *tree = NULL;
		for (int i = 0; i < BATCH; i++) {
			snprintf(line, sizeof(line), "%s=%.3f", random_word(),
				 next_random() / 997.0);
			lines[i] = strdup(line);
		}
		qsort(lines, BATCH, sizeof(*lines), compare_lines);
		for (int i = 0; i < BATCH; i++) {
			sink += strtod(strchr(lines[i], '=') + 1, NULL);
			sink += regexec(&pattern, lines[i], 0, NULL, 0);
			if (*(char **)tsearch(lines[i], &tree, compare_text) != lines[i])
				free(lines[i]);
		}
		tdestroy(tree, free);
	}
	return unused;
}

static SEPARATE uint64_t divisor_of(uint64_t a, uint64_t b)
{
	return b ? divisor_of(b, a % b) : a;
}

/* A bytecode loop: an indirect jump for every few instructions. */
static void *interpret(void *unused)
{
	uint64_t slots[16] = { 1 }, value = 1;
	for (unsigned at = 0;; at = (at + 2) % CODE_SIZE) {
		uint64_t *slot = &slots[bytecode[at + 1] % 16];
		switch (bytecode[at] % 8) {
		case 0:
			value += *slot + at;
			break;
		case 1:
			value *= *slot | 1;
			break;
		case 2:
			value ^= *slot >> 3;
			break;
		case 3:
			*slot = value;
			break;
		case 4:
			at += value < *slot ? bytecode[at + 1] * 2 : 0;
			break;
		case 5:
			value += divisor_of(value % 1000, *slot % 100);
			break;
		case 6:
			value += strlen(words[value % WORD_COUNT]);
			break;
		default:
			sink = value;
		}
	}
	return unused;
}

static SEPARATE void work(const char *name)
{
	pthread_t thread;
	if (!strcmp(name, "threads")) {
		pthread_create(&thread, NULL, compress, NULL);
		pthread_create(&thread, NULL, interpret, NULL);
		pthread_create(&thread, NULL, library, NULL);
	}
	if (!strcmp(name, "compress"))
		compress(NULL);
	if (!strcmp(name, "interpret"))
		interpret(NULL);
	library(NULL);
}

int main(int count, char **arguments)
{
	for (int i = 0; i < WORD_COUNT; i++) {
		for (unsigned length = 2 + next_random() % 8; length--;)
			words[i][length] =
				"etaoinshrdlucmfw"[next_random() % (1 + next_random() % 16)];
	}
	for (size_t size = 0; size < TEXT_SIZE;)
		size += sprintf(text + size, "%s ", random_word());
	for (int i = 0; i < CODE_SIZE; i++)
		bytecode[i] = next_random();
	if (count != 2 || regcomp(&pattern, "^(e|ta)[a-z]*=[0-9]+\\.5", REG_EXTENDED | REG_NOSUB))
		return EXIT_FAILURE;
	work(arguments[1]);
}
