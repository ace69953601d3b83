// Calls the C functions that it is told to, on standard input, and answers on standard output. It knows no Vulkan.
//
// A frame is four words (`struct header`), then its steps and its data. It is read whole before its first step, so no
// call waits for the link. A reply is what the REPLY steps gathered, then a word with the first failure. frames.py is
// the other end.
//
// One frame may be kept, and is then repeated while the agent waits for the next. That keeps a GPU busy, and it ends a
// set time after the host was last heard from.
//
// It includes no header and brings its own entry point, so that it builds without any system's SDK.

typedef unsigned long word;
typedef word (*function)(word, word, word, word, word, word, word, word, word, word, word, word);

struct step { word kind, at, value; };
// A frame with `repeat_ns` takes the place of the one that is kept.
struct header { word steps, data, reply, repeat_ns; };
struct frame { struct header header; char *memory; word capacity; };
struct pollfd { int fd; short events, revents; };
struct timespec { long seconds, nanoseconds; };

enum {
    POINT,  // data[at] = the address of data[value]
    LOAD,   // data[at] = slots[value]
    STORE,  // slots[value] = data[at]
    CALL,   // data[at] = data[at](the words after it); with `value`, any result but 0 is a failure
    REPLY,  // add `value` bytes to the reply, from the address in data[at]
};
enum { MOST_ARGUMENTS = 12, SLOTS = 1 << 24, NO_SUCH_FUNCTION = 0x7FFFFFFF };
enum { POLLIN = 1, POLLRDHUP = 0x2000, CLOCK_MONOTONIC = 1 };

long read(int, void *, word);
long write(int, const void *, word);
int dup(int);
int dup2(int, int);
int poll(struct pollfd *, word, int);
int clock_gettime(int, struct timespec *);
int unlink(const char *);
int pthread_create(word *, const void *, void *(*)(void *), void *);
void *realloc(void *, word);
void *memcpy(void *, const void *, word);
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
_Noreturn void _exit(int);

// What calls have returned, so that later calls can use it before the host has heard of it. Unused pages cost nothing.
static word slots[SLOTS];

static void send_all(int fd, const char *bytes, word size) {
    for (long sent; size; bytes += sent, size -= sent)
        if ((sent = write(fd, bytes, size)) <= 0) _exit(0);
}

static void receive_all(char *bytes, word size) {
    for (long received; size; bytes += received, size -= received)
        if ((received = read(0, bytes, size)) <= 0) _exit(0);
}

#define REQUIRE(condition, message) \
    if (!(condition)) send_all(2, message "\n", sizeof message), _exit(1)

// In a thread of its own, so that the agent ends with its channel even while a shader hangs.
static void *exit_on_hang_up(void *unused) {
    struct pollfd input = {0, POLLRDHUP, 0};
    while (poll(&input, 1, -1) < 1) {}
    _exit(0);
}

static char *data_of(const struct frame *frame) { return frame->memory + frame->header.steps * sizeof(struct step); }
static char *reply_of(const struct frame *frame) { return data_of(frame) + frame->header.data; }

// After a failure no further call is made. Returns the failure, or 0.
static int perform(const struct frame *frame) {
    const struct step *step = (struct step *)frame->memory;
    char *data = data_of(frame), *reply = reply_of(frame);
    int failure = 0;
    for (word count = frame->header.steps; count; count--, step++) {
        word *w = (word *)(data + step->at);
        REQUIRE((step->kind != LOAD && step->kind != STORE) || step->value < SLOTS, "no slot is left for a handle");
        if (step->kind == POINT) {
            *w = (word)(data + step->value);
        } else if (step->kind == LOAD) {
            *w = slots[step->value];
        } else if (step->kind == STORE) {
            slots[step->value] = failure ? 0 : *w;
        } else if (step->kind == REPLY) {
            memcpy(reply, (void *)*w, step->value);
            reply += step->value;
        } else if (!failure && !*w) {
            failure = NO_SUCH_FUNCTION;
        } else if (!failure) {
            // Every argument is an integer or a pointer, and a function ignores those that it does not take.
            *w = ((function)*w)(w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);
            if (step->value) failure = (int)*w;
        }
    }
    return failure;
}

static void receive(struct frame *frame) {
    receive_all((char *)&frame->header, sizeof frame->header);
    word sent = frame->header.steps * sizeof(struct step) + frame->header.data;
    word needed = sent + frame->header.reply + sizeof(word) * MOST_ARGUMENTS;
    if (needed > frame->capacity) frame->memory = realloc(frame->memory, frame->capacity = needed);
    REQUIRE(frame->memory, "out of memory");
    receive_all(frame->memory, sent);
}

static word nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.seconds * 1000000000ul + now.nanoseconds;
}

// A frame that fails is not tried again. The host's next one meets the same failure, and reports it.
static void repeat_until_asked(struct frame *kept) {
    struct pollfd input = {0, POLLIN, 0};
    word end = nanoseconds() + kept->header.repeat_ns;
    while (kept->header.steps && nanoseconds() < end && !poll(&input, 1, 0))
        if (perform(kept)) kept->header.steps = 0;
}

// With any argument, it first removes its own file.
static int serve(int count, char **arguments, char **environment) {
    if (count > 1) unlink(arguments[0]);
    // What drivers print joins the error stream.
    int replies = dup(1);
    dup2(2, 1);
    word watcher;
    REQUIRE(!pthread_create(&watcher, 0, exit_on_hang_up, 0), "cannot start a thread");
    slots[1] = (word)dlopen;
    slots[2] = (word)dlsym;
    send_all(replies, "uvkbench", 8);
    static struct frame frames[2];
    for (int next = 0;;) {
        struct frame *frame = &frames[next];
        receive(frame);
        long failure = perform(frame);
        memcpy(reply_of(frame) + frame->header.reply, &failure, sizeof failure);
        send_all(replies, reply_of(frame), frame->header.reply + sizeof failure);
        if (frame->header.repeat_ns) next = !next;
        repeat_until_asked(&frames[!next]);
    }
}

typedef int (*program)(int, char **, char **);
_Noreturn void __libc_init(word *, void *, program, void **);
_Noreturn void __libc_start_main(program, int, word *, void *, void *, void *, word *);

__attribute__((used)) static void begin(word *stack) {
#ifdef __ANDROID__
    static void *no_constructors[8];
    __libc_init(stack, 0, serve, no_constructors);
#else
    __libc_start_main(serve, (int)stack[0], stack + 1, 0, 0, 0, stack);
#endif
}

#ifdef __aarch64__
__asm__(".text; .globl _start; _start: mov x29, #0; mov x30, #0; mov x0, sp; b begin");
#else
__asm__(".text; .globl _start; _start: xor %ebp, %ebp; mov %rsp, %rdi; and $-16, %rsp; call begin");
#endif
