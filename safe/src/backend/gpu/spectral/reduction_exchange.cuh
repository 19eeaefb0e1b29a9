// How the owners of the columns send their results to all who share a matrix in reduction.cu.
#pragma once
#include "arguments.cuh"

// What the owner of column j sends in a step: entry j of A x, and that of the next column.
struct Message {
    Scalar product;
    Scalar entry;
};

// Some of a group's threads, which take rows or columns in turn.
struct Threads {
    int own;
    int count;
};

// A barrier lies between sending and receiving.
class WithinBlock {
    Message* slots;

public:
    INLINE WithinBlock(const ReductionArguments&, u64, void* memory) : slots(static_cast<Message*>(memory)) {}

    INLINE void send(int step, int row, Message message, Threads team) const {
        if (team.own == 0) slots[row] = message;
    }

    template <class Take>
    INLINE void receive(int step, int first, int end, Threads threads, Take take) const {
        NO_UNROLL for (int row = first + threads.own; row < end; row += threads.count) take(row, slots[row]);
    }
};

// The receivers poll global memory, so the launch is cooperative. Each block owns a column in every step, and
// so is never two steps behind another. Two sets of slots therefore suffice, for the even and the odd steps.
//
// A 64-bit word is written at once, and each has a bit that flips whenever its slot is used. So a reader sees
// from the words themselves that they have arrived, and neither side needs a fence. That bit is the highest
// of an exponent, and is free because the numbers travel scaled to less than 1.
class WithinGrid {
    static constexpr int WORDS = sizeof(Message) / sizeof(u64);
    static constexpr u64 PHASE = 1ull << 62;
    // An entry of A x is at most the square of the norm, which is below 4 times the order.
    static constexpr Real SHRINKING = 0x1p-36;

    struct Slot {
        u64 words[WORDS];

        INLINE void read(const Slot* slot) {
            if constexpr (WORDS == 1)
                asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(words[0]) : "l"(slot));
            UNROLL for (int at = 0; at + 1 < WORDS; at += 2) {
                asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];"
                             : "=l"(words[at]), "=l"(words[at + 1])
                             : "l"(slot->words + at));
            }
        }

        INLINE void write(Slot* slot) const {
            if constexpr (WORDS == 1) asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(slot), "l"(words[0]));
            UNROLL for (int at = 0; at + 1 < WORDS; at += 2) {
                asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(slot->words + at), "l"(words[at]),
                             "l"(words[at + 1]));
            }
        }

        INLINE bool has(u64 phase) const {
            u64 differences = 0;
            UNROLL for (int at = 0; at < WORDS; at++) differences |= words[at] ^ phase;
            return (differences & PHASE) == 0;
        }

        INLINE void set(u64 phase) {
            UNROLL for (int at = 0; at < WORDS; at++) words[at] = words[at] & ~PHASE | phase;
        }
    };

    Slot* slots;
    int count;

    // The slots start as zeros.
    static INLINE u64 phase_of(int step) { return step & 2 ? 0 : PHASE; }

public:
    INLINE WithinGrid(const ReductionArguments& arguments, u64 matrix, void*)
        : slots(static_cast<Slot*>(arguments.slots) + matrix * 2 * arguments.slot_count),
          count(arguments.slot_count) {}

    INLINE void send(int step, int row, Message message, Threads team) const {
        message = {message.product * SHRINKING, message.entry * SHRINKING};
        Slot own;
        memcpy(&own, &message, sizeof(Message));
        own.set(phase_of(step));
        if (team.own == 0) own.write(slots + step % 2 * count + row);
    }

    template <class Take>
    INLINE void receive(int step, int first, int end, Threads threads, Take take) const {
        constexpr int AT_ONCE = WORDS == 4 ? 2 : 4;
        const Slot* of_step = slots + step % 2 * count;
        NO_UNROLL for (int start = first + threads.own; start < end; start += AT_ONCE * threads.count) {
            Slot own[AT_ONCE];
            for (bool has_all = false; !has_all;) {
                UNROLL for (int at = 0, row = start; at < AT_ONCE; at++, row += threads.count) {
                    if (row < end) own[at].read(of_step + row);
                }
                has_all = true;
                UNROLL for (int at = 0, row = start; at < AT_ONCE; at++, row += threads.count) {
                    if (row < end) has_all &= own[at].has(phase_of(step));
                }
            }
            UNROLL for (int at = 0, row = start; at < AT_ONCE; at++, row += threads.count) {
                if (row >= end) break;
                own[at].set(0);
                Message message;
                memcpy(&message, own + at, sizeof(Message));
                take(row, Message{message.product * (1 / SHRINKING), message.entry * (1 / SHRINKING)});
            }
        }
    }
};
