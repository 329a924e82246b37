/* Why a sample is not a whole stack. Each sample has at most one reason. */
#pragma once

enum loss {
    LOSS_NONE,
    LOSS_NOT_ATTACHED,
    LOSS_UNSUPPORTED,
    LOSS_THREAD_NOT_FOUND,
    LOSS_UNREADABLE,
    LOSS_IN_TRANSITION,
    LOSS_TOO_DEEP,
    LOSS_NAME_UNREADABLE,
    LOSS_RING_FULL,
    LOSS_TABLE_FULL,
    LOSS_PROFILE_FULL,
    LOSS_WAIT_NOT_WALKED,
    LOSS_NATIVE_GAP,
    LOSS_COUNT,
};
