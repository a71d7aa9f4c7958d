/* A libnvidia-ml.so.1 whose cards are described by the file $NVML_STAND_IN, read anew at every call:
 *
 *   card UTILISATION FLAGS            FLAGS is any text; the words that count in it are in nvml.py
 *   process PID BYTES SHOWN_AS BUSY   BUSY is 0 (never), 1 (now), or when it last was, in microseconds
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };
enum { MOST = 256 };
typedef unsigned long long u64;

struct process { unsigned pid, shown_as; u64 bytes, busy; };
struct card { unsigned utilisation, count; char flags[128]; struct process processes[MOST]; };
struct process_info { unsigned pid; u64 bytes; unsigned gpu_instance, compute_instance; };
struct process_sample { unsigned pid; u64 time; unsigned sm, memory, encoder, decoder; };
struct pci_info { char old_name[16]; unsigned domain, bus, device; };
struct sample { u64 time, value; };

static struct card cards[8];

static int has(struct card *card, const char *flag) { return strstr(card->flags, flag) != NULL; }

static int load(void) {
    FILE *file = fopen(getenv("NVML_STAND_IN"), "r");
    char line[256];
    int count = 0;
    if (!file) return -1;
    while (fgets(line, sizeof line, file)) {
        struct process p;
        if (sscanf(line, "card %u %127[^\n]", &cards[count].utilisation, cards[count].flags) == 2)
            cards[count++].count = 0;
        else if (sscanf(line, "process %u %llu %u %llu", &p.pid, &p.bytes, &p.shown_as, &p.busy) == 4)
            cards[count - 1].processes[cards[count - 1].count++] = p;
    }
    fclose(file);
    return count;
}

static u64 last_busy(struct process *process) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return process->busy == 1 ? now.tv_sec * 1000000ULL + now.tv_usec : process->busy;
}

int nvmlInitWithFlags(unsigned flags) { return load() < 0 ? DRIVER_NOT_LOADED : SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "555.55"); return SUCCESS; }
int nvmlDeviceGetName(struct card *card, char *text, unsigned size) { snprintf(text, size, "Stand-in"); return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    while ((*count = load()) > 0 && has(cards, "hang")) usleep(10000);
    if (has(cards, "crash")) abort();
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct card **card) {
    *card = &cards[index];
    return has(*card, "lost") ? GPU_IS_LOST : SUCCESS;
}

/* The cards are at 0000:3a:00, 0000:3b:00 and so on. */
int nvmlDeviceGetPciInfo_v3(struct card *card, struct pci_info *info) {
    *info = (struct pci_info){.bus = 0x3a + (card - cards)};
    return SUCCESS;
}

int nvmlDeviceGetMigMode(struct card *card, unsigned *current, unsigned *pending) {
    *current = *pending = has(card, "mig");
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(struct card *card, u64 total_free_used[3]) {
    u64 used = 0;
    for (unsigned i = 0; i < card->count; i++) used += card->processes[i].bytes;
    total_free_used[0] = 16ULL << 30;
    total_free_used[1] = total_free_used[0] - used;
    total_free_used[2] = used;
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(struct card *card, unsigned gpu_memory[2]) {
    gpu_memory[0] = gpu_memory[1] = card->utilisation;
    return has(card, "mig") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetSamples(struct card *card, int kind, u64 since, int *type, unsigned *count, struct sample *out) {
    if (has(card, "mig")) return NOT_SUPPORTED;
    *type = 1;
    *count = 0;
    for (unsigned i = 0; i < card->count; i++)
        if (last_busy(&card->processes[i]) > since) {
            if (out) out[*count] = (struct sample){last_busy(&card->processes[i]), 90};
            ++*count;
        }
    return *count ? SUCCESS : NOT_FOUND;
}

static int list(struct card *card, unsigned *count, struct process_info *out) {
    unsigned room = *count;
    if (has(card, "no-list")) return NOT_SUPPORTED;
    if ((*count = card->count) > room) return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < card->count; i++)
        out[i] = (struct process_info){card->processes[i].pid, has(card, "no-sizes") ? -1 : card->processes[i].bytes};
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct card *card, unsigned *count, struct process_info *out) {
    return list(card, count, out);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(struct card *card, unsigned *count, struct process_info *out) {
    if (has(card, "mps")) return list(card, count, out);
    *count = 0;
    return SUCCESS;
}

int nvmlDeviceGetProcessUtilization(struct card *card, struct process_sample *out, unsigned *count, u64 since) {
    if (has(card, "mig") || has(card, "unsupported")) return NOT_SUPPORTED;
    if (has(card, "not-found")) return NOT_FOUND;
    *count = 0;
    for (unsigned i = 0; i < card->count; i++) {
        struct process *process = &card->processes[i];
        if (last_busy(process) <= since) continue;
        if (out) out[*count] = (struct process_sample){process->shown_as, last_busy(process), 90};
        ++*count;
    }
    return !*count ? NOT_FOUND : out ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetPowerUsage(void *card, unsigned *milliwatts) { *milliwatts = 71400; return SUCCESS; }
int nvmlDeviceGetEnforcedPowerLimit(void *card, unsigned *milliwatts) { *milliwatts = 700000; return SUCCESS; }

int nvmlDeviceGetCurrentClocksThrottleReasons(struct card *card, u64 *reasons) {
    *reasons = has(card, "hot") ? 0x48 : has(card, "capped") ? 0x4 : !card->utilisation;
    return SUCCESS;
}

int nvmlDeviceGetClockInfo(struct card *card, int kind, unsigned *megahertz) {
    *megahertz = has(card, "hot") || !card->utilisation ? 345 : 1755;
    return SUCCESS;
}

int nvmlDeviceGetMaxClockInfo(struct card *card, int kind, unsigned *megahertz) { *megahertz = 1980; return SUCCESS; }
