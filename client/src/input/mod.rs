//! Reads what other software wrote: key files, `openssl enc` password files and GCM layouts.
//!
//! Nothing here uses the network, and no error quotes a key or a password.

mod gcm;
mod key_file;
mod openssl;
mod password;
mod text;

use block_padding::{Pkcs7, RawPadding};

pub use gcm::GcmMessage;
pub use key_file::Encoding;
pub use openssl::{OpensslFile, OpensslOptions, Salt};
pub use password::{Derivation, HashFunction, Password};
pub use text::HexError;
#[doc(hidden)]
pub use text::{decode as text, redundancy};

use crate::{KeyLengthError, RequestError};

/// How much of its start [`check_ciphertext`] needs to recognise a file.
pub(crate) const RECOGNISED_BYTES: usize = 128;

/// Why an input cannot be used. Lengths are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum InputError {
    #[error("it is not text in UTF-8, or in UTF-16 with a byte-order mark")]
    NotText,
    #[error(transparent)]
    Hex(#[from] HexError),
    #[error("it is not base64")]
    NotBase64,
    #[error("it looks like hexadecimal, not base64")]
    HexAsBase64,
    #[error(
        "a part of it is a whole key, and the rest could be an IV; keep only the key, in one piece \
         on one line"
    )]
    TwoKeys,
    #[error(transparent)]
    KeyLength(#[from] KeyLengthError),
    #[error("the password is empty")]
    EmptyPassword,
    #[error(
        "the input starts with OpenSSL's `Salted__` header, so it is a password file and not bare \
         ciphertext"
    )]
    OpensslHeader,
    #[error("this is a secret tfhe-rs client key, which must not leave its owner")]
    ClientKey,
    #[error(
        "the file has no `Salted__` header; give the salt that `openssl enc -S` was given, or say \
         that it was made with -nosalt"
    )]
    MissingSalt,
    #[error("the file is empty, or ends inside its `Salted__` header")]
    TruncatedHeader,
    #[error("the file's `Salted__` header does not hold the salt that was given")]
    OtherSalt,
    #[error(
        "the file looks like base64, but has no `Salted__` header to confirm it; say that it is"
    )]
    UndeclaredBase64,
    #[error("`openssl enc` does not write GCM")]
    OpensslGcm,
    #[error(
        "the padding is not valid, so the password is wrong, or the cipher or the key derivation \
         is not the one that made the file"
    )]
    WrongPassword,
    #[error(
        "the GCM message is too short: it has {length} bytes, and its {parts} alone take {needed}"
    )]
    #[non_exhaustive]
    ShortGcmMessage {
        length: usize,
        needed: usize,
        parts: &'static str,
    },
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// Refuses input whose start shows it to be no bare ciphertext: an `openssl enc` password file, or
/// a serialized tfhe-rs client key. Every way of sending makes this check.
pub fn check_ciphertext(start: &[u8]) -> Result<(), InputError> {
    const CLIENT_KEY: &[u8] = <tfhe::ClientKey as tfhe::named::Named>::NAME.as_bytes();
    let start = &start[..start.len().min(RECOGNISED_BYTES)];
    if start.starts_with(openssl::MAGIC) || openssl::has_base64_header(start) {
        Err(InputError::OpensslHeader)
    } else if start
        .windows(CLIENT_KEY.len())
        .any(|name| name == CLIENT_KEY)
    {
        Err(InputError::ClientKey)
    } else {
        Ok(())
    }
}

/// How many bytes of PKCS#7 padding end a message's last block, if they are valid.
pub(crate) fn padding_length(block: &[u8; 16]) -> Option<u64> {
    let data = Pkcs7::raw_unpad(block).ok()?;
    Some((block.len() - data.len()) as u64)
}
