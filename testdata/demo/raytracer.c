/*
 * The program in the demo recording. One thread traces rays, row by row, while another packs the
 * finished rows and sleeps between them. It uses no libc, so the recording needs no other file.
 */
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#define WIDTH 64
#define HEIGHT 28
#define MOST_BOUNCES 3
#define FAR_AWAY 1e9F
#define INLINE inline __attribute__((always_inline))

typedef float vector __attribute__((vector_size(16)));

struct ray {
	vector origin, direction;
};

struct shape {
	vector centre;
	float radius, brightness, mirror;
};

struct hit {
	const struct shape *shape;
	float distance;
};

static const struct shape scene[] = {
	{ { 0, -1001, 4 }, 1000, 0.7F, 0.3F },
	{ { -1.1F, 0, 4 }, 1, 0.5F, 0.6F },
	{ { 1.1F, 0, 3.6F }, 1, 0.9F, 0.4F },
};
static const vector light = { 0.48F, 0.8F, -0.36F };

static uint8_t picture[HEIGHT][WIDTH], packed[2 * HEIGHT * WIDTH];
static unsigned packed_size;
static uint32_t checksum;
static _Atomic int rows_traced, packer_done;

static INLINE long system_call(long number, long first, long second, long third)
{
	register long fourth __asm__("r10") = 0;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third), "r"(fourth)
			 : "rcx", "r11", "memory");
	return number;
}

static void wait_while(_Atomic int *word, int value)
{
	while (*word == value)
		system_call(SYS_futex, (long)word, FUTEX_WAIT_PRIVATE, value);
}

static void announce(_Atomic int *word)
{
	++*word;
	system_call(SYS_futex, (long)word, FUTEX_WAKE_PRIVATE, 1);
}

static INLINE float dot(vector a, vector b)
{
	vector product = a * b;
	return product[0] + product[1] + product[2];
}

static vector normalize(vector v)
{
	return v / __builtin_sqrtf(dot(v, v));
}

static float hit_sphere(const struct shape *sphere, const struct ray *ray)
{
	vector to_centre = sphere->centre - ray->origin;
	float along = dot(to_centre, ray->direction);
	float inside = sphere->radius * sphere->radius - dot(to_centre, to_centre) + along * along;
	return along < 0 || inside < 0 ? FAR_AWAY : along - __builtin_sqrtf(inside);
}

static struct hit nearest_hit(const struct ray *ray)
{
	struct hit nearest = { 0, FAR_AWAY };
	for (unsigned i = 0; i < sizeof(scene) / sizeof(*scene); i++) {
		float distance = hit_sphere(&scene[i], ray);
		if (distance < nearest.distance)
			nearest = (struct hit){ &scene[i], distance };
	}
	return nearest;
}

static bool in_shadow(vector point)
{
	return nearest_hit(&(struct ray){ point, light }).shape;
}

static float shade(const struct shape *shape, vector point, vector normal)
{
	float facing = dot(normal, light);
	return shape->brightness * (facing > 0 && !in_shadow(point) ? 0.1F + 0.9F * facing : 0.1F);
}

static float trace_ray(const struct ray *ray, int bounces);

static float reflect(vector direction, vector point, vector normal, int bounces)
{
	struct ray onward = { point, direction - 2 * dot(direction, normal) * normal };
	return trace_ray(&onward, bounces + 1);
}

static float trace_ray(const struct ray *ray, int bounces)
{
	struct hit hit = nearest_hit(ray);
	if (!hit.shape)
		return 0.3F + 0.2F * ray->direction[1];
	vector point = ray->origin + hit.distance * ray->direction;
	vector normal = normalize(point - hit.shape->centre);
	float value = shade(hit.shape, point, normal);
	if (bounces < MOST_BOUNCES)
		value += hit.shape->mirror *
			 (reflect(ray->direction, point, normal, bounces) - value);
	return value;
}

static void render_row(int y)
{
	for (int x = 0; x < WIDTH; x++) {
		vector towards = { (x - WIDTH / 2.0F) / WIDTH, (HEIGHT / 2.0F - y) / WIDTH, 0.7F };
		picture[y][x] =
			255 * trace_ray(&(struct ray){ .direction = normalize(towards) }, 0);
	}
}

static void render(void)
{
	for (int y = 0; y < HEIGHT; y++) {
		render_row(y);
		announce(&rows_traced);
	}
}

static void update_crc(uint8_t byte)
{
	checksum ^= byte;
	for (int bit = 0; bit < 8; bit++)
		checksum = checksum >> 1 ^ (checksum & 1 ? 0xedb88320 : 0);
}

static void emit(uint8_t byte)
{
	packed[packed_size++] = byte;
	update_crc(byte);
}

static void filter_row(const uint8_t *row, uint8_t *differences)
{
	for (int x = 0; x < WIDTH; x++)
		differences[x] = row[x] - (x ? row[x - 1] : 0);
}

static void encode_runs(const uint8_t *bytes)
{
	for (int x = 0, length; x < WIDTH; x += length) {
		for (length = 1; x + length < WIDTH && bytes[x + length] == bytes[x];)
			length++;
		emit(length);
		emit(bytes[x]);
	}
}

static void pack_rows(void)
{
	for (int y = 0; y < HEIGHT; y++) {
		uint8_t differences[WIDTH];
		wait_while(&rows_traced, y);
		filter_row(picture[y], differences);
		encode_runs(differences);
	}
}

static void packer(void)
{
	system_call(SYS_prctl, PR_SET_NAME, (long)"packer", 0);
	pack_rows();
	announce(&packer_done);
	system_call(SYS_exit, 0, 0, 0);
}

static void start_thread(void (*function)(void))
{
	static vector stack[1024];
	long result = SYS_clone;
	__asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call *%3; 1:"
			 : "+a"(result)
			 : "D"(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD),
			   "S"(stack + 1024), "b"(function)
			 : "rcx", "r11", "memory");
}

int main(void)
{
	start_thread(packer);
	render();
	wait_while(&packer_done, 0);
	return !checksum;
}
void _start(void);
__attribute__((force_align_arg_pointer)) void _start(void)
{
	system_call(SYS_exit_group, main(), 0, 0);
}
