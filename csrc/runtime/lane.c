#include "runtime/lane.h"

#include "runtime/progress.h"

void lane_enter(Task *task)
{
    Lane *lane = task->lane = shim_handle_find(HANDLE_COMMUNICATOR, task->communicator);
    if (!lane)
        return;
    task->next_in_lane = NULL;
    *(lane->first ? &lane->last->next_in_lane : &lane->first) = task;
    lane->last = task;
    if (call_thread()->answers_for_itself)
        lane->driver = call_thread();
}

void lane_leave(Task *task)
{
    Lane *lane = task->lane;
    lane->task_ended(lane, task);
    lane->first = task->next_in_lane;
    lane->waiter = NULL;
    if (lane->first && lane->first->stream != task->stream)
        progress_poke(); /* perhaps no thread waits for that stream, and other ranks do */
}
