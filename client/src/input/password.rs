//! The password of an `openssl enc` file, and the ways in which OpenSSL turns it into a key.

use std::{fmt, num::NonZeroU32};

use md5::Md5;
use pbkdf2::pbkdf2_hmac;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use zeroize::Zeroizing;

use super::{InputError, text};

/// The most that `-pass file:` reads.
const OPENSSL_LINE_BYTES: usize = 1023;

/// A password. It is wiped when dropped, and never printed.
#[derive(PartialEq, Eq)]
pub struct Password(Zeroizing<Vec<u8>>);

/// How `openssl enc` derived the key and the IV. The file does not say.
///
/// The default is what `-pbkdf2` alone means: SHA-256 and 10,000 iterations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Derivation {
    /// With `-pbkdf2` or `-iter`.
    Pbkdf2 {
        /// The value of `-md`.
        digest: HashFunction,
        /// The value of `-iter`.
        iterations: NonZeroU32,
    },
    /// With neither: one iteration of `EVP_BytesToKey`.
    BytesToKey {
        /// The value of `-md`: by default SHA-256, and MD5 before OpenSSL 1.1.0.
        digest: HashFunction,
    },
}

/// The hash function of a [`Derivation`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum HashFunction {
    /// `-md md5`
    Md5,
    /// `-md sha1`
    Sha1,
    /// `-md sha256`
    Sha256,
    /// `-md sha512`
    Sha512,
}

impl Password {
    /// Takes these exact bytes.
    pub fn new(password: impl Into<Vec<u8>>) -> Self {
        Self(Zeroizing::new(password.into()))
    }

    /// Takes the first line of a text file, without its line ending or byte-order mark.
    pub fn from_file_contents(contents: &[u8]) -> Result<Self, InputError> {
        let text = text::decode(contents)?;
        match text.split(['\r', '\n']).next() {
            None | Some("") => Err(InputError::EmptyPassword),
            Some(line) => Ok(Self::new(line)),
        }
    }

    /// Reads a file as OpenSSL's `-pass file:` does on Unix: any bytes up to the first line feed or
    /// NUL, and at most 1,023. A carriage return or a byte-order mark is part of the password.
    pub fn from_file_contents_exact(contents: &[u8]) -> Result<Self, InputError> {
        let start = &contents[..contents.len().min(OPENSSL_LINE_BYTES)];
        match start.split(|byte| matches!(byte, b'\n' | 0)).next() {
            None | Some([]) => Err(InputError::EmptyPassword),
            Some(line) => Ok(Self::new(line)),
        }
    }

    /// The first `length` bytes of key material: the key, then the IV.
    pub(super) fn derive(&self, how: Derivation, salt: &[u8], length: usize) -> Zeroizing<Vec<u8>> {
        let mut material = Zeroizing::new(vec![0; length]);
        match how {
            Derivation::Pbkdf2 { digest, iterations } => {
                let derive = match digest {
                    HashFunction::Md5 => pbkdf2_hmac::<Md5>,
                    HashFunction::Sha1 => pbkdf2_hmac::<Sha1>,
                    HashFunction::Sha256 => pbkdf2_hmac::<Sha256>,
                    HashFunction::Sha512 => pbkdf2_hmac::<Sha512>,
                };
                derive(&self.0, salt, iterations.get(), &mut material);
            }
            Derivation::BytesToKey { digest } => {
                let derive = match digest {
                    HashFunction::Md5 => bytes_to_key::<Md5>,
                    HashFunction::Sha1 => bytes_to_key::<Sha1>,
                    HashFunction::Sha256 => bytes_to_key::<Sha256>,
                    HashFunction::Sha512 => bytes_to_key::<Sha512>,
                };
                derive(&self.0, salt, &mut material);
            }
        }
        material
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Password(..)")
    }
}

impl Derivation {
    /// The iterations of `-pbkdf2` when there is no `-iter`.
    pub const DEFAULT_ITERATIONS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
}

impl Default for Derivation {
    fn default() -> Self {
        Self::Pbkdf2 {
            digest: HashFunction::Sha256,
            iterations: Self::DEFAULT_ITERATIONS,
        }
    }
}

/// D_i = H(D_(i-1) || password || salt), with D_0 empty.
fn bytes_to_key<H: Digest>(password: &[u8], salt: &[u8], material: &mut [u8]) {
    let mut previous: &[u8] = &[];
    for chunk in material.chunks_mut(<H as Digest>::output_size()) {
        let hash = H::new().chain_update(previous).chain_update(password);
        chunk.copy_from_slice(&hash.chain_update(salt).finalize()[..chunk.len()]);
        previous = chunk;
    }
}
