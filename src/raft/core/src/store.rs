//! The log as raft-rs sees it: entry headers in memory, so that reading it can neither block nor fail.

use std::collections::VecDeque;

use raft::eraftpb::{Entry, Snapshot};
use raft::{Error, GetEntriesContext, RaftState, Result, Storage, StorageError};

/// `ny_raft_header`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    pub index: u64,
    pub term: u64,
}

pub struct HeaderStore {
    initial: RaftState,
    /// The newest entry that has been forgotten.
    base: Header,
    /// The terms of the entries after `base`.
    terms: VecDeque<u64>,
}

impl HeaderStore {
    pub fn new(initial: RaftState, base: Header) -> Self {
        Self { initial, base, terms: VecDeque::new() }
    }

    /// Replaces the entry at the header's index, and drops all after it.
    pub fn append(&mut self, header: Header) {
        self.terms.truncate((header.index - self.base.index - 1) as usize);
        self.terms.push_back(header.term);
    }

    pub fn forget_through(&mut self, index: u64) {
        while self.base.index < index {
            let Some(term) = self.terms.pop_front() else { break };
            self.base = Header { index: self.base.index + 1, term };
        }
    }
}

impl Storage for HeaderStore {
    fn initial_state(&self) -> Result<RaftState> {
        Ok(self.initial.clone())
    }

    /// Headers have no size to speak of, so the size limit is not applied.
    fn entries(&self, low: u64, high: u64, _: impl Into<Option<u64>>, _: GetEntriesContext) -> Result<Vec<Entry>> {
        if low <= self.base.index {
            return Err(Error::Store(StorageError::Compacted));
        }
        (low..high).map(|index| Ok(Entry { index, term: self.term(index)?, ..Entry::default() })).collect()
    }

    fn term(&self, index: u64) -> Result<u64> {
        match index.checked_sub(self.base.index) {
            None => Err(Error::Store(StorageError::Compacted)),
            Some(0) => Ok(self.base.term),
            Some(after) => self.terms.get(after as usize - 1).copied().ok_or(Error::Store(StorageError::Unavailable)),
        }
    }

    fn first_index(&self) -> Result<u64> {
        Ok(self.base.index + 1)
    }

    fn last_index(&self) -> Result<u64> {
        Ok(self.base.index + self.terms.len() as u64)
    }

    fn snapshot(&self, _request_index: u64, _to: u64) -> Result<Snapshot> {
        Err(Error::Store(StorageError::SnapshotTemporarilyUnavailable))
    }
}
