//! What users give the client: key and password files, `openssl enc` files and GCM frames.

#![no_main]

use transcipher_client::input::{
    self, Derivation, Encoding, GcmMessage, HashFunction, OpensslFile, OpensslOptions, Password,
    Salt,
};
use transcipher_client::{Cipher, ModeKind};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, contents @ ..] = data else {
        return;
    };
    let choice = usize::from(*choice);
    for encoding in [Encoding::Hex, Encoding::Base64, Encoding::Raw] {
        encoding.decode(contents).ok();
        encoding.decode_key(contents).ok();
    }
    input::check_ciphertext(contents).ok();
    Password::from_file_contents(contents).ok();
    Password::from_file_contents_exact(contents).ok();
    GcmMessage::nonce_first(contents, choice).ok();
    GcmMessage::tag_last(&[0; 12], contents, choice).ok();

    let mut options = OpensslOptions::new(Cipher::ALL[choice % 4], ModeKind::ALL[choice / 4 % 6]);
    options.salt = [Salt::Header, Salt::Absent, Salt::Given([0; 8])][choice / 24 % 3];
    options.base64 = choice >= 128;
    // One iteration, so that the time goes to parsing.
    options.derivation = Derivation::BytesToKey {
        digest: HashFunction::Sha256,
    };
    if let Ok(file) = OpensslFile::open(contents, &Password::new("test"), &options) {
        assert!(file.plaintext_bytes <= file.ciphertext.len() as u64);
    }
});
