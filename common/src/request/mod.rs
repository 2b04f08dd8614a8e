//! What a sender may ask for, and the checks that both sides make before any FHE work.

mod mode;
mod plan;
mod policy;

pub use mode::{CounterWidth, Mode, ModeKind, NONCE_BYTES, Padding, Seal};
pub use plan::{Extent, Plan};
pub use policy::Policy;

use crate::ParameterSet;

/// What is wrong with a request or a registration. Lengths and offsets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum RequestError {
    #[error("unknown mode {0:?}; choose ecb, cbc, cfb, ofb, ctr or gcm")]
    UnknownMode(String),
    #[error("{0} needs an IV, and none was given")]
    MissingIv(ModeKind),
    #[error("ECB takes no IV; was the data encrypted in another mode?")]
    UnexpectedIv,
    #[error("the IV has {length} bytes, but {mode} needs 16")]
    #[non_exhaustive]
    IvLength { mode: ModeKind, length: usize },
    #[error(
        "the IV has {length} bytes, but CTR needs the whole 16-byte counter block: give the nonce \
         followed by the big-endian starting counter (often 0 or 1), and the counter's width in bits"
    )]
    #[non_exhaustive]
    ShortCounterBlock { length: usize },
    #[error(
        "the IV has {length} bytes, but only a 96-bit (12-byte) GCM IV is supported: any other \
         length makes the first counter block a secret"
    )]
    #[non_exhaustive]
    NonceLength { length: usize },
    #[error("a counter has 32, 64 or 128 bits, not {0}")]
    CounterBits(u32),
    #[error("{mode} takes no {option}")]
    #[non_exhaustive]
    UnexpectedOption {
        mode: ModeKind,
        option: &'static str,
    },
    #[error("{mode} input is {length} bytes, not a multiple of 16; is the file truncated?")]
    #[non_exhaustive]
    PartialBlock { mode: ModeKind, length: u64 },
    #[error("{0} input is empty, but PKCS#7 padding always takes a block; is the file truncated?")]
    MissingPadding(ModeKind),
    #[error("a message of {length} bytes would repeat a 32-bit counter; the limit is 64 GiB")]
    #[non_exhaustive]
    CounterRepeats { length: u64 },
    #[error("the {what} has {length} bytes; the limit is {limit}")]
    #[non_exhaustive]
    TooLong {
        what: &'static str,
        length: u64,
        limit: u64,
    },
    #[error("the range {start}..{end} ends before it starts")]
    #[non_exhaustive]
    BackwardRange { start: u64, end: u64 },
    #[error("the range reaches byte {position}, but the message has {length} bytes")]
    #[non_exhaustive]
    RangeOutside { position: u64, length: u64 },
    #[error("the data starts at byte {offset}, but this range needs it from byte {needed}")]
    #[non_exhaustive]
    DataStartsLate { offset: u64, needed: u64 },
    #[error("the data ends at byte {end}, but this request needs it up to byte {needed}")]
    #[non_exhaustive]
    DataEndsEarly { end: u64, needed: u64 },
    #[error("the data goes on past the {length} bytes that the message was said to have")]
    #[non_exhaustive]
    DataOverruns { length: u64 },
    #[error("GCM needs the message's tag, and none was given")]
    MissingTag,
    #[error("a GCM tag has 12 to 16 bytes, not {0}")]
    TagLength(usize),
    #[error("the tag has {length} bytes, but this key was registered for at least {shortest}")]
    #[non_exhaustive]
    TagTooShort { length: usize, shortest: usize },
    #[error("a registration must allow at least one mode")]
    NoModes,
    #[error("this key was not registered for {0}; register it again with that mode allowed")]
    ModeNotAllowed(ModeKind),
    #[error("the {set} parameter set has no {feature}; use the default or the throughput set")]
    #[non_exhaustive]
    Unsupported {
        set: ParameterSet,
        feature: &'static str,
    },
}
