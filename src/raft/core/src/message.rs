//! Messages between Nyala's form and that of raft-rs, and the checks that keep a peer from making it panic.

use raft::eraftpb::{Message, MessageType};
use raft::{Raft, StateRole};

use crate::store::{Header, HeaderStore};
use crate::COUNTER_MAX;

/// `ny_raft_message`.
#[repr(C)]
pub struct Plain {
    kind: u8,
    is_refusal: bool,
    is_take_over: bool,
    from: u64,
    to: u64,
    term: u64,
    index: u64,
    log_term: u64,
    commit_index: u64,
    commit_term: u64,
    hint: u64,
    pub entry_count: u64,
}

/// In the order of their numbers, from 1. Proposals, reads and snapshots never cross the network.
const KINDS: [MessageType; 9] = [
    MessageType::MsgAppend,
    MessageType::MsgAppendResponse,
    MessageType::MsgRequestPreVote,
    MessageType::MsgRequestPreVoteResponse,
    MessageType::MsgRequestVote,
    MessageType::MsgRequestVoteResponse,
    MessageType::MsgHeartbeat,
    MessageType::MsgHeartbeatResponse,
    MessageType::MsgTimeoutNow,
];

impl Plain {
    pub fn of(message: &Message) -> Option<Self> {
        let position = KINDS.iter().position(|kind| *kind == message.msg_type)?;
        Some(Self {
            kind: position as u8 + 1,
            is_refusal: message.reject,
            is_take_over: message.context == raft::CAMPAIGN_TRANSFER,
            from: message.from,
            to: message.to,
            term: message.term,
            index: message.index,
            log_term: message.log_term,
            commit_index: message.commit,
            commit_term: message.commit_term,
            hint: message.reject_hint,
            entry_count: message.entries.len() as u64,
        })
    }

    /// None if no sound peer could have sent it to this replica.
    pub fn check(&self, headers: &[Header], raft: &Raft<HeaderStore>) -> Option<Message> {
        let msg_type = *KINDS.get(usize::from(self.kind).checked_sub(1)?)?;
        let counters = [self.term, self.index, self.log_term, self.commit_index, self.commit_term, self.hint];
        let is_addressed = self.to == raft.id && self.from != raft.id && self.from != 0;
        if !is_addressed || self.term == 0 || counters.iter().any(|counter| *counter >= COUNTER_MAX) {
            return None;
        }
        let last_index = raft.raft_log.last_index();
        let is_to_leader = self.term == raft.term && raft.state == StateRole::Leader;
        let is_sound = match msg_type {
            MessageType::MsgAppend => !is_to_leader && self.terms_rise(headers),
            _ if !headers.is_empty() => false,
            MessageType::MsgHeartbeat => !is_to_leader && (self.term < raft.term || self.commit_index <= last_index),
            MessageType::MsgAppendResponse => !is_to_leader || self.index <= last_index,
            _ => true,
        };
        is_sound.then(|| self.expand(msg_type, headers))
    }

    fn terms_rise(&self, headers: &[Header]) -> bool {
        let last = headers.iter().try_fold(self.log_term, |term, next| (next.term >= term).then_some(next.term));
        self.log_term > 0 && last.is_some_and(|term| term <= self.term)
    }

    fn expand(&self, msg_type: MessageType, headers: &[Header]) -> Message {
        let is_take_over = self.is_take_over && msg_type == MessageType::MsgRequestVote;
        Message {
            msg_type,
            from: self.from,
            to: self.to,
            term: self.term,
            index: self.index,
            log_term: self.log_term,
            commit: self.commit_index,
            commit_term: self.commit_term,
            reject: self.is_refusal,
            reject_hint: self.hint,
            context: if is_take_over { raft::CAMPAIGN_TRANSFER.into() } else { Default::default() },
            entries: headers.iter().zip(self.index + 1..).map(|(header, index)| header.entry_at(index)).collect(),
            ..Message::default()
        }
    }
}
