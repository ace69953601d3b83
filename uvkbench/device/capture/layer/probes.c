// A probe stands around one dispatch in a command buffer. It times it, and may take a sample.
//
// Its last command writes the two timestamps to host memory. So the layer sees that it is done without waiting for the
// device or asking the driver, either of which could stall a program that has work waiting for the host.

struct schedule {
    uint64_t occasions, next;
};

// A probe costs as much as several small dispatches, so timing gets rarer. Its last period is a prime, so as not to
// fall in step with a program.
static bool is_due(struct schedule *schedule) {
    if (schedule->occasions++ < schedule->next) return 0;
    schedule->next = schedule->occasions + MIN(schedule->occasions / 4, 1020);
    return 1;
}

// What the layer alone needs to know of each tally.
struct progress {
    struct schedule timing;
    uint64_t last_timed_in, last_sampled_in, runs_when_planted;
    uint32_t probes;
    // Samples in command buffers, before and after the end of the warm-up; and those of them that are submitted.
    uint32_t planted[2], in_flight;
};

// `counts` is false while it runs in the warm-up. `borrower` is the primary command buffer that executes its owner.
struct probe {
    struct probe *next;
    void *owner, *borrower;
    struct sample *sample;
    uint32_t tally, timestamp_bits;
    bool is_armed, counts, is_late;
};

static volatile uint64_t *ticks_of(struct device *d, struct probe *probe) {
    return (volatile uint64_t *)d->ticks.bytes + 2 * (probe - d->probes);
}

static bool can_probe(struct device *d) {
    VkQueryPoolCreateInfo info = {
        VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, 0, 0, VK_QUERY_TYPE_TIMESTAMP, 2 * MOST_PROBES};
    VkQueryPool queries;
    if (!d->queries && !d->CreateQueryPool(d->handle, &info, 0, &queries)) d->queries = queries;
    if (!d->queries || (!d->ticks.bytes && !make_staging(d, &d->ticks, 16 * MOST_PROBES))) return 0;
    return d->idle_probes || d->probe_count < MOST_PROBES;
}

// Only after `can_probe`.
static struct probe *new_probe(struct device *d, struct probe contents) {
    struct probe *probe = d->idle_probes ? d->idle_probes : &d->probes[d->probe_count++];
    d->idle_probes = probe->next;
    *probe = contents;
    d->progress[probe->tally].probes++;
    if (probe->sample) d->progress[probe->tally].planted[probe->is_late]++;
    return probe;
}

static void record_start(struct device *d, VkCommandBuffer commands, struct probe *probe) {
    uint32_t query = 2 * (probe - d->probes);
    if (probe->sample) record_copies(d, commands, probe->sample, 0);
    if (!probe->timestamp_bits) return;
    d->CmdResetQueryPool(commands, d->queries, query, 2);
    d->CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, d->queries, query);
}

static void record_end(struct device *d, VkCommandBuffer commands, struct probe *probe) {
    uint32_t query = 2 * (probe - d->probes);
    if (probe->timestamp_bits)
        d->CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, d->queries, query + 1);
    if (probe->sample) record_copies(d, commands, probe->sample, 1);
    VkQueryResultFlags flags = VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT;
    if (probe->timestamp_bits)
        d->CmdCopyQueryPoolResults(commands, d->queries, query, 2, d->ticks.buffer, 8 * query, 8, flags);
    else
        d->CmdFillBuffer(commands, d->ticks.buffer, 8 * query, 16, 1);
    VkBufferMemoryBarrier written = {
        VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        0,
        VK_ACCESS_TRANSFER_WRITE_BIT,
        VK_ACCESS_HOST_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
        VK_QUEUE_FAMILY_IGNORED,
        VK_QUEUE_FAMILY_IGNORED,
        d->ticks.buffer,
        8 * query,
        16};
    VkPipelineStageFlags transfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
    d->CmdPipelineBarrier(commands, transfer, transfer | VK_PIPELINE_STAGE_HOST_BIT, 0, 0, 0, 1, &written, 0, 0);
}

// For a probe that is about to be submitted.
static void arm(struct device *d, struct probe *probe, bool counts) {
    if (probe->is_armed) return;
    ticks_of(d, probe)[0] = ticks_of(d, probe)[1] = 0;
    probe->is_armed = 1, probe->counts = counts, probe->next = d->armed_probes;
    d->armed_probes = probe;
    d->progress[probe->tally].in_flight += probe->sample && counts;
}

static void collect(struct device *d, struct probe *probe, uint64_t start, uint64_t stop) {
    struct tally *tally = &d->tallies[probe->tally];
    float nanoseconds = (stop - start & ~0ull >> (64 - probe->timestamp_bits) % 64) * d->tick_nanoseconds;
    if (probe->sample && tally->state == WANTED) {
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        tally->sample_nanoseconds = nanoseconds;
        bool is_saved = save_sample(d, probe->sample, probe->tally);
        tally->lack = is_saved ? NO_LACK : NO_DISK, tally->state = is_saved ? TAKEN : UNWANTED;
    } else if (nanoseconds) {
        tally->nanoseconds[tally->timed++ % KEPT_TIMES] = nanoseconds;
    }
}

// Collects the times and samples of the probes that have finished. `abandoned` is disarmed even if it has not.
static void harvest(struct device *d, struct probe *abandoned) {
    for (struct probe **link = &d->armed_probes, *probe; (probe = *link);) {
        uint64_t start = ticks_of(d, probe)[0], stop = ticks_of(d, probe)[1];
        if (!(start && stop) && probe != abandoned) {
            link = &probe->next;
            continue;
        }
        *link = probe->next, probe->is_armed = 0;
        d->progress[probe->tally].in_flight -= probe->sample && probe->counts;
        if (start && stop && probe->counts) collect(d, probe, start, stop);
    }
}

static void free_probe(struct device *d, struct probe *probe) {
    if (probe->is_armed) harvest(d, probe);
    if (probe->sample) d->progress[probe->tally].planted[probe->is_late]--, free_sample(d, probe->sample);
    d->progress[probe->tally].probes--;
    *probe = (struct probe){d->idle_probes};
    d->idle_probes = probe;
}
