//! The functions of `raft/raft.h`, on raft-rs. That header is their manual.

mod leader;
mod message;
mod store;

use std::mem::MaybeUninit;

use message::Plain;
use raft::eraftpb::{ConfChange, ConfChangeType, ConfState, HardState, MessageType};
use raft::{Config, RaftState, RawNode, StateRole};
use store::{Header, HeaderStore, HEADER_BYTES};

/// `ny_raft_vote`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vote {
    term: u64,
    candidate: u64,
}

/// `ny_raft_member`.
#[repr(C)]
pub struct Member {
    id: u64,
    is_voter: bool,
}

/// `ny_raft_state`.
#[repr(C)]
pub struct State {
    id: u64,
    members: *const Member,
    member_count: usize,
    vote: Vote,
    base_index: u64,
    base_term: u64,
    entries: *const Header,
    entry_count: usize,
    commit_index: u64,
    election_ticks: u32,
}

/// `ny_raft_status`.
#[repr(C)]
pub struct Status {
    vote: Vote,
    leader: u64,
    successor: u64,
    last_index: u64,
    last_term: u64,
    persisted_index: u64,
    commit_index: u64,
}

/// `ny_raft_ready`.
#[repr(C)]
pub struct Ready {
    number: u64,
    first_index: u64,
    entry_count: u64,
    messages: *const Plain,
    message_count: usize,
}

/// `ny_raft`.
pub struct Group {
    node: RawNode<HeaderStore>,
    /// What the latest `Ready` points at.
    lent_messages: Vec<Plain>,
}

impl Group {
    fn leads(&self) -> bool {
        self.node.raft.state == StateRole::Leader
    }
}

/// Far beyond any real log, and far from overflow.
const COUNTER_MAX: u64 = 1 << 62;
const ENTRIES_PER_APPEND: u64 = 64;
const APPENDS_IN_FLIGHT: usize = 64;

/// C gives NULL for an empty array.
unsafe fn array<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    std::slice::from_raw_parts(items, count)
}

fn ids(members: &[Member], are_voters: bool) -> Vec<u64> {
    members.iter().filter(|member| member.is_voter == are_voters).map(|member| member.id).collect()
}

fn is_consistent(state: &State, members: &[Member], headers: &[Header]) -> bool {
    let is_distinct = |(at, member): (usize, &Member)| members[..at].iter().all(|other| other.id != member.id);
    let last_term = headers.iter().try_fold(state.base_term, |term, next| (next.term >= term).then_some(next.term));
    members.iter().any(|member| member.is_voter)
        && members.iter().all(|member| member.id != 0)
        && members.iter().enumerate().all(is_distinct)
        && (1..COUNTER_MAX).contains(&state.base_index)
        && (state.base_index..=state.base_index + headers.len() as u64).contains(&state.commit_index)
        && state.base_term > 0
        && last_term.is_some_and(|term| term <= state.vote.term)
        && state.vote.term < COUNTER_MAX
        && state.election_ticks >= 2
}

/// # Safety
/// The state's pointers lead to as many items as it counts.
#[no_mangle]
pub unsafe extern "C" fn ny_raft_create(state: &State) -> Option<Box<Group>> {
    let (members, headers) = (array(state.members, state.member_count), array(state.entries, state.entry_count));
    if !is_consistent(state, members, headers) {
        return None;
    }
    let hard_state = HardState {
        term: state.vote.term,
        vote: state.vote.candidate,
        commit: state.commit_index,
        ..Default::default()
    };
    let members = ConfState { voters: ids(members, true), learners: ids(members, false), ..Default::default() };
    let store = HeaderStore::new(RaftState::new(hard_state, members), state.base_index, state.base_term, headers);
    let config = Config {
        id: state.id,
        applied: state.commit_index,
        election_tick: state.election_ticks as usize,
        heartbeat_tick: state.election_ticks as usize - 1, // The caller sends the heartbeats that matter.
        check_quorum: true,
        pre_vote: true,
        skip_bcast_commit: true,
        max_size_per_msg: ENTRIES_PER_APPEND * HEADER_BYTES,
        max_inflight_msgs: APPENDS_IN_FLIGHT,
        ..Default::default()
    };
    let logger = slog::Logger::root(slog::Discard, slog::o!());
    Some(Box::new(Group { node: RawNode::new(&config, store, &logger).ok()?, lent_messages: Vec::new() }))
}

#[no_mangle]
pub extern "C" fn ny_raft_free(_group: Option<Box<Group>>) {}

#[no_mangle]
pub extern "C" fn ny_raft_get_status(group: &Group, out: &mut MaybeUninit<Status>) {
    let raft = &group.node.raft;
    out.write(Status {
        vote: Vote { term: raft.term, candidate: raft.vote },
        leader: raft.leader_id,
        successor: raft.lead_transferee.unwrap_or(0),
        last_index: raft.raft_log.last_index(),
        last_term: raft.raft_log.last_term(),
        persisted_index: raft.raft_log.persisted,
        commit_index: raft.raft_log.committed,
    });
}

#[no_mangle]
pub extern "C" fn ny_raft_term_at(group: &Group, index: u64) -> u64 {
    group.node.raft.raft_log.term(index).unwrap_or(0)
}

/// # Safety
/// `entries` leads to as many as the message counts.
#[no_mangle]
pub unsafe extern "C" fn ny_raft_step(group: &mut Group, plain: &Plain, entries: *const Header) -> bool {
    let raft = &group.node.raft;
    let Some(message) = plain.check(array(entries, plain.entry_count as usize), raft) else { return false };
    // raft-rs panics when a leader is elected with entries that are not persisted.
    let may_elect = matches!(message.msg_type, MessageType::MsgRequestVoteResponse | MessageType::MsgTimeoutNow);
    if !may_elect || raft.raft_log.persisted == raft.raft_log.last_index() {
        let _reply_of_a_stranger = group.node.step(message);
    }
    true
}

#[no_mangle]
pub extern "C" fn ny_raft_campaign(group: &mut Group) {
    if group.node.raft.promotable() {
        let _never_an_error = group.node.campaign();
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_forget_leader(group: &mut Group) {
    let raft = &mut group.node.raft;
    if raft.leader_id != 0 {
        raft.become_follower(raft.term, 0);
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_propose(group: &mut Group, is_membership: bool) -> bool {
    // A follower would forward the proposal to its leader, without the payload.
    if !group.leads() {
        return false;
    }
    if !is_membership {
        return group.node.propose(Vec::new(), Vec::new()).is_ok();
    }
    !group.node.raft.has_pending_conf() && group.node.propose_conf_change(Vec::new(), ConfChange::default()).is_ok()
}

/// # Safety
/// `members` leads to `count` items.
#[no_mangle]
pub unsafe extern "C" fn ny_raft_set_members(group: &mut Group, members: *const Member, count: usize) {
    let members = array(members, count);
    let (voters, learners) = (ids(members, true), ids(members, false));
    let mut gone: Vec<u64> = group.node.raft.prs().iter().map(|(id, _)| *id).collect();
    gone.retain(|id| !voters.contains(id) && !learners.contains(id));
    // One at a time, voters first, so that there is always one. Only a forced membership differs by more than one.
    let steps = [
        (ConfChangeType::AddNode, voters),
        (ConfChangeType::AddLearnerNode, learners),
        (ConfChangeType::RemoveNode, gone),
    ];
    for (change_type, ids) in steps {
        for node_id in ids {
            let change = ConfChange { change_type, node_id, ..Default::default() };
            group.node.apply_conf_change(&change).expect("a single change that leaves a voter");
        }
    }
}

#[no_mangle]
pub extern "C" fn ny_raft_take_ready(group: &mut Group, out: &mut MaybeUninit<Ready>) -> bool {
    if !group.node.has_ready() {
        return false;
    }
    let ready = group.node.ready();
    for entry in ready.entries() {
        group.node.mut_store().append(entry);
    }
    group.lent_messages.clear();
    group.lent_messages.extend(ready.messages().iter().chain(ready.persisted_messages()).filter_map(Plain::of));
    out.write(Ready {
        number: ready.number(),
        first_index: ready.entries().first().map_or(0, |entry| entry.index),
        entry_count: ready.entries().len() as u64,
        messages: group.lent_messages.as_ptr(),
        message_count: group.lent_messages.len(),
    });
    group.node.advance_append_async(ready);
    true
}

#[no_mangle]
pub extern "C" fn ny_raft_persisted(group: &mut Group, number: u64) {
    group.node.on_persist_ready(number);
}

#[no_mangle]
pub extern "C" fn ny_raft_settled(group: &mut Group, index: u64) {
    group.node.advance_apply_to(index);
}

#[no_mangle]
pub extern "C" fn ny_raft_forget_entries(group: &mut Group, index: u64) {
    group.node.mut_store().forget_through(index);
}
