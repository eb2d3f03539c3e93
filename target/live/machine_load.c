#include "target/live/machine_load.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "target/live/proc.h"

static double number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtod(at + strlen(label), NULL) : 0;
}

static void read_pressure(struct machine_load *load)
{
    static const char *const names[] = {"cpu", "memory", "io"};
    for (size_t i = 0; i < PRESSURE_COUNT; i++) {
        char text[256] = "";
        load->has_pressure =
            proc_read(AT_FDCWD, proc_path("/proc/pressure/%s", names[i]).text, text, sizeof text);
        load->some[i] = number_after(text, "some avg10=");
        load->full[i] = number_after(text, "full avg10=");
    }
}

static void read_cpu_uses(struct machine_load *load)
{
    char text[256], *rest = text + strlen("cpu");
    if (!proc_read(AT_FDCWD, "/proc/stat", text, sizeof text) || strncmp(text, "cpu ", 4) != 0)
        return;
    double total = 0;
    for (size_t i = 0; i < CPU_USE_COUNT; i++) {
        uint64_t ticks = strtoull(rest, &rest, 10);
        /* The count of waiting for I/O can fall. */
        total += load->uses[i] = ticks > load->ticks[i] ? (double)(ticks - load->ticks[i]) : 0;
        load->ticks[i] = ticks;
    }
    for (size_t i = 0; total > 0 && i < CPU_USE_COUNT; i++)
        load->uses[i] /= total;
}

void machine_load_update(struct machine_load *load)
{
    read_pressure(load);
    read_cpu_uses(load);
    getloadavg(&load->average, 1);
    char text[256] = "";
    proc_read(AT_FDCWD, "/proc/meminfo", text, sizeof text);
    load->memory = strtoll(proc_field(text, "MemTotal"), NULL, 10) * KIBIBYTE;
    load->available_memory = strtoll(proc_field(text, "MemAvailable"), NULL, 10) * KIBIBYTE;
}
