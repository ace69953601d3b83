// Calls the C functions that it is told to, on standard input, and answers on standard output. It knows no Vulkan.
//
// A frame is three words (steps, bytes of data, bytes of reply), then its steps and its data. It is read whole before
// its first step, so no call waits for the link. A reply is what the REPLY steps gathered, then a word with the first
// failure. frames.py is the other end.
//
// It includes no header and brings its own entry point, so that it builds without any system's SDK.

typedef unsigned long word;
typedef word (*function)(word, word, word, word, word, word, word, word, word, word, word, word);

struct step { word kind, at, value; };
struct pollfd { int fd; short events, revents; };

enum {
    POINT,  // data[at] = the address of data[value]
    LOAD,   // data[at] = slots[value]
    STORE,  // slots[value] = data[at]
    CALL,   // data[at] = data[at](the words after it); with `value`, any result but 0 is a failure
    REPLY,  // add `value` bytes to the reply, from the address in data[at]
};
enum { MOST_ARGUMENTS = 12, SLOTS = 1 << 24, NO_SUCH_FUNCTION = 0x7FFFFFFF, POLLRDHUP = 0x2000 };

long read(int, void *, word);
long write(int, const void *, word);
int dup(int);
int dup2(int, int);
int poll(struct pollfd *, word, int);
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

// After a failure no further call is made. Returns the failure, or 0.
static int perform(const struct step *step, word count, char *data, char *reply) {
    int failure = 0;
    for (; count; count--, step++) {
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

// With any argument, it first removes its own file.
static int serve(int count, char **arguments, char **environment) {
    if (count > 1) unlink(arguments[0]);
    // What drivers print joins the error stream.
    int replies = dup(1);
    dup2(2, 1);
    word watcher, capacity = 0;
    REQUIRE(!pthread_create(&watcher, 0, exit_on_hang_up, 0), "cannot start a thread");
    slots[1] = (word)dlopen;
    slots[2] = (word)dlsym;
    send_all(replies, "uvkbench", 8);
    for (char *memory = 0;;) {
        struct { word steps, data, reply; } sizes;
        receive_all((char *)&sizes, sizeof sizes);
        word steps = sizes.steps * sizeof(struct step), sent = steps + sizes.data;
        word needed = sent + sizes.reply + sizeof(word) * MOST_ARGUMENTS;
        if (needed > capacity) memory = realloc(memory, capacity = needed);
        REQUIRE(memory, "out of memory");
        receive_all(memory, sent);
        long failure = perform((struct step *)memory, sizes.steps, memory + steps, memory + sent);
        memcpy(memory + sent + sizes.reply, &failure, sizeof failure);
        send_all(replies, memory + sent, sizes.reply + sizeof failure);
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
