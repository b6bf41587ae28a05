#include "os/backend.h"

void ny_condition_init(ny_condition *condition, ny_os *os) {
    condition->os = os;
    NY_ASSERT(pthread_cond_init(&condition->native, NULL) == 0);
}

void ny_condition_destroy(ny_condition *condition) {
    NY_ASSERT(pthread_cond_destroy(&condition->native) == 0);
}

void ny_condition_wait(ny_condition *condition, ny_mutex *mutex) {
    condition->os->wait(condition, mutex);
}

void ny_condition_wake_all(ny_condition *condition) {
    if (condition->os->wake) condition->os->wake(condition);
    else NY_ASSERT(pthread_cond_broadcast(&condition->native) == 0);
}

void ny_event_init(ny_event *event, ny_os *os) {
    ny_mutex_init(&event->mutex);
    ny_condition_init(&event->condition, os);
    event->is_set = false;
}

void ny_event_set(ny_event *event) {
    ny_mutex_lock(&event->mutex);
    event->is_set = true;
    ny_condition_wake_all(&event->condition);
    ny_mutex_unlock(&event->mutex);
}

void ny_event_wait(ny_event *event) {
    ny_mutex_lock(&event->mutex);
    while (!event->is_set) ny_condition_wait(&event->condition, &event->mutex);
    ny_mutex_unlock(&event->mutex);
    ny_condition_destroy(&event->condition);
    ny_mutex_destroy(&event->mutex);
}

void ny_gate_init(ny_gate *gate, ny_os *os) {
    ny_mutex_init(&gate->mutex);
    ny_condition_init(&gate->condition, os);
    gate->is_taken = false;
}

void ny_gate_destroy(ny_gate *gate) {
    ny_condition_destroy(&gate->condition);
    ny_mutex_destroy(&gate->mutex);
}

void ny_gate_enter(ny_gate *gate) {
    ny_mutex_lock(&gate->mutex);
    while (gate->is_taken) ny_condition_wait(&gate->condition, &gate->mutex);
    gate->is_taken = true;
    ny_mutex_unlock(&gate->mutex);
}

void ny_gate_leave(ny_gate *gate) {
    ny_mutex_lock(&gate->mutex);
    gate->is_taken = false;
    ny_condition_wake_all(&gate->condition);
    ny_mutex_unlock(&gate->mutex);
}
