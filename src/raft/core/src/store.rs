//! The log as raft-rs sees it: entry headers in memory, so that reading it can neither block nor fail.

use std::collections::VecDeque;

use raft::eraftpb::{Entry, EntryType, Snapshot};
use raft::{Error, GetEntriesContext, RaftState, Result, Storage, StorageError};

/// `ny_raft_entry`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    pub term: u64,
    pub is_membership: bool,
}

impl Header {
    pub fn of(entry: &Entry) -> Self {
        Self { term: entry.term, is_membership: entry.entry_type != EntryType::EntryNormal }
    }

    pub fn entry_at(self, index: u64) -> Entry {
        let entry_type = if self.is_membership { EntryType::EntryConfChange } else { EntryType::EntryNormal };
        Entry { index, term: self.term, entry_type, ..Entry::default() }
    }
}

/// About what raft-rs counts for an entry without data.
pub const HEADER_BYTES: u64 = 8;

pub struct HeaderStore {
    initial: RaftState,
    /// The newest entry that has been forgotten.
    base_index: u64,
    base_term: u64,
    headers: VecDeque<Header>,
}

impl HeaderStore {
    pub fn new(initial: RaftState, base_index: u64, base_term: u64, headers: &[Header]) -> Self {
        Self { initial, base_index, base_term, headers: headers.iter().copied().collect() }
    }

    /// Replaces the entry at that index, and drops all after it.
    pub fn append(&mut self, entry: &Entry) {
        self.headers.truncate((entry.index - self.base_index - 1) as usize);
        self.headers.push_back(Header::of(entry));
    }

    pub fn forget_through(&mut self, index: u64) {
        while self.base_index < index {
            let Some(header) = self.headers.pop_front() else { break };
            self.base_index += 1;
            self.base_term = header.term;
        }
        self.headers.shrink_to(2 * self.headers.len());
    }

    fn header(&self, index: u64) -> Result<Header> {
        let after = index.checked_sub(self.base_index + 1).ok_or(Error::Store(StorageError::Compacted))?;
        self.headers.get(after as usize).copied().ok_or(Error::Store(StorageError::Unavailable))
    }
}

impl Storage for HeaderStore {
    fn initial_state(&self) -> Result<RaftState> {
        Ok(self.initial.clone())
    }

    fn entries(&self, low: u64, high: u64, bytes: impl Into<Option<u64>>, _: GetEntriesContext) -> Result<Vec<Entry>> {
        let count = (bytes.into().unwrap_or(u64::MAX) / HEADER_BYTES).max(1);
        (low..high.min(low + count)).map(|index| Ok(self.header(index)?.entry_at(index))).collect()
    }

    fn term(&self, index: u64) -> Result<u64> {
        if index == self.base_index {
            return Ok(self.base_term);
        }
        Ok(self.header(index)?.term)
    }

    fn first_index(&self) -> Result<u64> {
        Ok(self.base_index + 1)
    }

    fn last_index(&self) -> Result<u64> {
        Ok(self.base_index + self.headers.len() as u64)
    }

    /// The caller sees from a member's progress that it needs a copy, and sends one itself.
    fn snapshot(&self, _request_index: u64, _to: u64) -> Result<Snapshot> {
        Err(Error::Store(StorageError::SnapshotTemporarilyUnavailable))
    }
}
