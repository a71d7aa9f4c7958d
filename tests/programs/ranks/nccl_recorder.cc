// Gives Python the member functions of libtorch_cuda.so's own flight recorder, which needs no card.
// They are not exported, so the caller passes their addresses.
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "status.h"  // ProcessGroupStatus, which the test takes from the wheel's own header.

using GroupName = std::tuple<std::string, std::string>;
using Tensors = std::vector<void *>;
using EntryId = std::optional<size_t>;
using Status = std::shared_ptr<ProcessGroupStatus>;

using Get = void *();
using RecordRanks = void(void *, const GroupName &, std::vector<uint64_t>);
using Retire = void(void *, EntryId, bool);
using Record = EntryId(void *, size_t, const GroupName &, size_t, size_t, size_t, std::string, const Tensors &,
                       const Tensors &, void *, void *, std::chrono::milliseconds, Status, bool);

static struct {
    void *instance;
    RecordRanks *record_ranks;
    Record *record;
    Retire *retire;
} recorder;

static std::vector<GroupName> names;
static std::vector<Status> statuses;

extern "C" {

void open_recorder(Get *get, RecordRanks *record_ranks, Record *record, Retire *retire) {
    recorder = {get(), record_ranks, record, retire};
}

size_t new_group(const char *name, const uint64_t *ranks, size_t size) {
    names.emplace_back(name, "");
    statuses.push_back(std::make_shared<ProcessGroupStatus>());
    recorder.record_ranks(recorder.instance, names.back(), {ranks, ranks + size});
    return names.size() - 1;
}

size_t record(size_t group, size_t collectives, size_t transfers, size_t operations, const char *title, bool is_p2p) {
    return *recorder.record(recorder.instance, group, names[group], collectives, transfers, operations, title, {}, {},
                            nullptr, nullptr, std::chrono::minutes(10), statuses[group], is_p2p);
}

void enqueue(size_t group, int64_t number, const char *kind) {
    statuses[group]->lastEnqueuedSeq = number;
    statuses[group]->lastEnqueuedWorkName = kind;
}

void complete(size_t group, int64_t number, const char *kind, size_t entry) {
    statuses[group]->lastCompletedSeq = number;
    statuses[group]->lastCompletedWorkName = kind;
    recorder.retire(recorder.instance, entry, false);
}
}
