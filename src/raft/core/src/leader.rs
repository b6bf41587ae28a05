//! The functions of `raft/raft.h` that are for a leader. On any other replica they do nothing.

use raft::{ProgressState, SnapshotStatus};

use crate::Group;

/// `ny_raft_progress`.
#[repr(C)]
#[derive(Default)]
pub struct Progress {
    matched_index: u64,
    next_index: u64,
    commit_index: u64,
    is_pipelined: bool,
}

#[no_mangle]
pub extern "C" fn ny_raft_tick(group: &mut Group) {
    if !group.leads() {
        return;
    }
    group.node.tick();
    // The successor may have been too busy with a membership to stand when it was first told to.
    let raft = &mut group.node.raft;
    let is_level = |id: &u64| raft.prs().get(*id).is_some_and(|it| it.matched == raft.raft_log.last_index());
    if let Some(successor) = raft.lead_transferee.filter(is_level) {
        raft.send_timeout_now(successor);
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_send_heartbeats(group: &mut Group) {
    group.node.ping();
}

#[no_mangle]
pub extern "C" fn ny_raft_hand_over(group: &mut Group, id: u64) {
    if group.leads() {
        group.node.transfer_leader(id);
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_get_progress(group: &Group, id: u64, out: &mut std::mem::MaybeUninit<Progress>) {
    out.write(group.node.raft.prs().get(id).map_or_else(Progress::default, |progress| Progress {
        matched_index: progress.matched,
        next_index: progress.next_idx,
        commit_index: progress.committed_index,
        is_pipelined: progress.state == ProgressState::Replicate,
    }));
}

#[no_mangle]
pub extern "C" fn ny_raft_note_unreachable(group: &mut Group, id: u64) {
    if group.leads() {
        group.node.report_unreachable(id);
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_begin_copy(group: &mut Group, id: u64) {
    let leads = group.leads();
    if let Some(progress) = group.node.raft.mut_prs().get_mut(id).filter(|_| leads) {
        progress.become_snapshot(crate::COUNTER_MAX); // No late reply may end it.
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_end_copy(group: &mut Group, id: u64, copied_index: u64) {
    let last_index = group.node.raft.raft_log.last_index();
    let Some(progress) = group.node.raft.mut_prs().get_mut(id) else { return };
    if progress.state == ProgressState::Snapshot {
        // After a failure it probes from the end, and so learns afresh whether a copy is needed.
        progress.pending_snapshot = if copied_index == 0 { last_index } else { copied_index.min(last_index) };
        group.node.report_snapshot(id, SnapshotStatus::Finish);
    }
}
