//! How the ranks agree that none has failed, and that all are at the same step.

use std::hash::{DefaultHasher, Hasher};

use ndkeel::ErrorKind;

use crate::error::{Cause, Error};
use crate::link::MpiLink;

/// Bounds the text that a rank sends the others about its step or its failure.
const MAX_TEXT_BYTES: usize = 4096;

/// Each rank gives the step that it is about to take, or its failure. Returns the error that all settle on, if any.
pub fn vote(link: &MpiLink, own: Result<&str, &Error>) -> Option<Error> {
    if !link.is_alive() {
        let message = "MPI has been finalized; do that after dropping the `Cluster`";
        return Some(Error::new(link.rank, Cause::Failed(ErrorKind::Unavailable), message));
    }
    let text = own.unwrap_or_else(|error| &error.message).as_bytes();
    let (cause, bytes_needed) = own.err().map_or((0, None), |error| (error.cause.number(), error.bytes_needed));
    let ballot = [cause as u64, digest(text), text.len().min(MAX_TEXT_BYTES) as u64, bytes_needed.unwrap_or(0)];
    let ballots: Vec<_> = link.all_gather(&[ballot]).into_iter().map(Ballot::from).collect();

    let text_on = |rank: usize| {
        let mut bytes = text.to_vec();
        bytes.resize(ballots[rank].text_len, 0);
        link.broadcast(rank, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    // A rank that has left comes first, since all must learn that it will not vote again.
    let failures = (0..link.size).filter_map(|rank| Some((rank, ballots[rank].failure?)));
    if let Some((rank, cause)) = failures.min_by_key(|&(_, cause)| cause != Cause::Left) {
        return Some(Error { bytes_needed: ballots[rank].bytes_needed, ..Error::new(rank, cause, text_on(rank)) });
    }
    let rank = ballots.iter().position(|ballot| ballot.text_digest != ballots[0].text_digest)?;
    let (odd, first) = (text_on(rank), text_on(0));
    let message = format!("it is at {odd}, but rank 0 is at {first}; make the same calls, with the same arguments");
    Some(Error::new(rank, Cause::Disagreed, message))
}

/// One rank's vote. Its text is sent only if the vote fails.
struct Ballot {
    failure: Option<Cause>,
    text_digest: u64,
    text_len: usize,
    bytes_needed: Option<u64>,
}

impl From<[u64; 4]> for Ballot {
    fn from([cause, text_digest, text_len, bytes_needed]: [u64; 4]) -> Self {
        let [cause, text_len] = [cause, text_len].map(|field| usize::try_from(field).unwrap_or(0));
        let bytes_needed = Some(bytes_needed).filter(|&bytes| bytes > 0);
        Self { failure: Cause::from_number(cause), text_digest, text_len, bytes_needed }
    }
}

/// A hash that is the same on all ranks, since they run the same program.
pub fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
