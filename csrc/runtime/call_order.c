#include "runtime/call_order.h"

#include "runtime/progress.h"

void call_order_enter(Task *task)
{
    CallOrder *order = task->order = shim_handle_find(HANDLE_COMMUNICATOR, task->communicator);
    if (!order)
        return;
    task->next_in_order = NULL;
    *(order->first ? &order->last->next_in_order : &order->first) = task;
    order->last = task;
    if (call_thread()->answers_for_itself)
        order->driver = call_thread();
}

void call_order_leave(Task *task)
{
    CallOrder *order = task->order;
    order->task_ended(order, task);
    order->first = task->next_in_order;
    order->waiter = NULL;
    if (order->first && order->first->stream != task->stream)
        progress_poke(); /* perhaps no thread waits for that stream, and other ranks do */
}
