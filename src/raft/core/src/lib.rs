//! The functions of `raft/raft.h`, on raft-rs. That header is their manual.

mod store;

use raft::eraftpb::{ConfState, HardState};
use raft::{Config, RaftState, RawNode, StateRole};
use store::{Header, HeaderStore};

/// `ny_raft_vote`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vote {
    term: u64,
    candidate: u64,
}

/// `ny_raft_state`.
#[repr(C)]
pub struct State {
    id: u64,
    voters: *const u64,
    voter_count: usize,
    vote: Vote,
    last: Header,
}

/// `ny_raft_ready`.
#[repr(C)]
pub struct Ready {
    number: u64,
    vote_changed: bool,
    vote: Vote,
    entries: *const Header,
    entry_count: usize,
    commit_index: u64,
}

/// `ny_raft`.
pub struct Group {
    node: RawNode<HeaderStore>,
    /// What the latest `Ready` points at.
    lent_entries: Vec<Header>,
    reported_vote: Vote,
    reported_commit_index: u64,
}

/// Far beyond any real log, and far from overflow.
const COUNTER_MAX: u64 = 1 << 62;

fn is_consistent(state: &State, voters: &[u64]) -> bool {
    voters.contains(&state.id)
        && !voters.contains(&0)
        && (1..COUNTER_MAX).contains(&state.last.index)
        && (1..=state.vote.term).contains(&state.last.term)
        && state.vote.term < COUNTER_MAX
}

/// # Safety
/// `state.voters` points at `state.voter_count` ids.
#[no_mangle]
pub unsafe extern "C" fn ny_raft_create(state: &State) -> Option<Box<Group>> {
    if state.voter_count == 0 {
        return None;
    }
    let voters = std::slice::from_raw_parts(state.voters, state.voter_count);
    if !is_consistent(state, voters) {
        return None;
    }
    let hard_state =
        HardState { term: state.vote.term, vote: state.vote.candidate, commit: state.last.index, ..Default::default() };
    let members = ConfState { voters: voters.to_vec(), ..Default::default() };
    let store = HeaderStore::new(RaftState::new(hard_state, members), state.last);
    let config = Config { id: state.id, applied: state.last.index, ..Default::default() };
    let logger = slog::Logger::root(slog::Discard, slog::o!());
    Some(Box::new(Group {
        node: RawNode::new(&config, store, &logger).ok()?,
        lent_entries: Vec::new(),
        reported_vote: state.vote,
        reported_commit_index: state.last.index,
    }))
}

#[no_mangle]
pub extern "C" fn ny_raft_free(_group: Option<Box<Group>>) {}

#[no_mangle]
pub extern "C" fn ny_raft_campaign(group: &mut Group) -> bool {
    // raft-rs panics when a leader is elected with entries that are not persisted.
    let log = &group.node.raft.raft_log;
    log.persisted == log.last_index() && group.node.campaign().is_ok() && group.node.raft.state == StateRole::Leader
}

#[no_mangle]
pub extern "C" fn ny_raft_propose(group: &mut Group) -> bool {
    // A follower would forward the proposal to its leader, without the payload.
    group.node.raft.state == StateRole::Leader && group.node.propose(Vec::new(), Vec::new()).is_ok()
}

#[no_mangle]
pub extern "C" fn ny_raft_take_ready(group: &mut Group, out: &mut std::mem::MaybeUninit<Ready>) {
    let ready = group.node.ready();
    group.lent_entries.clear();
    for entry in ready.entries() {
        let header = Header { index: entry.index, term: entry.term };
        group.node.mut_store().append(header);
        group.lent_entries.push(header);
    }
    if let Some(entry) = ready.committed_entries().last() {
        group.reported_commit_index = entry.index;
    }
    let vote = Vote { term: group.node.raft.term, candidate: group.node.raft.vote };
    out.write(Ready {
        number: ready.number(),
        vote_changed: vote.term != group.reported_vote.term || vote.candidate != group.reported_vote.candidate,
        vote,
        entries: group.lent_entries.as_ptr(),
        entry_count: group.lent_entries.len(),
        commit_index: group.reported_commit_index,
    });
    group.reported_vote = vote;
    group.node.advance_append_async(ready);
}

#[no_mangle]
pub extern "C" fn ny_raft_persisted(group: &mut Group, number: u64) {
    group.node.on_persist_ready(number);
}

#[no_mangle]
pub extern "C" fn ny_raft_applied(group: &mut Group, index: u64) {
    group.node.advance_apply_to(index);
    group.node.mut_store().forget_through(index);
}
