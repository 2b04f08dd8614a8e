//! Keystream that the server computes before the data exists.

use std::fmt;

use bytes::Bytes;
use futures::{StreamExt, channel::mpsc};
use transcipher_common::Body;

use super::Client;
use crate::transfer::{Live, Piece};
use crate::{AnyResult, Error, GcmResult, KeyId, Mode, Seal, Transciphered};

/// An open request whose keystream the server is computing. [`Client::prepare`] makes one.
///
/// The keystream belongs to this request alone, and dropping it frees the server's memory. If the
/// server restarts, it is prepared again: that costs only time.
#[must_use]
pub struct Prepared {
    live: Live,
    mode: Mode,
    pieces: mpsc::UnboundedSender<Piece>,
}

impl Client {
    /// Announces a CTR, OFB or GCM message of about `bytes`, so that the server does nearly all the
    /// work before the data comes. The message may turn out shorter or longer.
    ///
    /// ```no_run
    /// # use transcipher_client::{Client, KeyId, Mode};
    /// # async fn next_frame() -> Vec<u8> { Vec::new() }
    /// # async fn example(client: Client, key: KeyId, iv: [u8; 16])
    /// # -> Result<(), Box<dyn std::error::Error>> {
    /// let prepared = client.prepare(key, Mode::ctr(iv), 64).await?;
    /// let ciphertext = next_frame().await;
    /// let result = prepared.send(&ciphertext).await?;
    /// # Ok(()) }
    /// ```
    pub async fn prepare(&self, key: KeyId, mode: Mode, bytes: u64) -> Result<Prepared, Error> {
        mode.kind().check_prepare()?;
        // It only ever carries two pieces.
        let (pieces, input) = mpsc::unbounded();
        let live = Live::open(self.link().await?, key, mode, bytes, input.map(Ok).boxed()).await?;
        Ok(Prepared { live, mode, pieces })
    }
}

impl Prepared {
    /// Waits until the server has prepared what its budget allows, and gives that in bytes.
    /// Sending need not wait for this.
    pub async fn ready(&mut self) -> Result<u64, Error> {
        self.live.prepared().await
    }

    /// Sends the whole CTR or OFB message.
    pub async fn send(self, ciphertext: &[u8]) -> Result<Transciphered, Error> {
        Ok(self.finish(ciphertext, None).await?.try_into()?)
    }

    /// Sends the whole GCM message. `ciphertext` holds no tag.
    pub async fn send_gcm(self, ciphertext: &[u8], seal: &Seal) -> Result<GcmResult, Error> {
        Ok(self.finish(ciphertext, Some(seal)).await?.try_into()?)
    }

    async fn finish(mut self, ciphertext: &[u8], seal: Option<&Seal>) -> Result<AnyResult, Error> {
        self.mode.kind().check_seal(seal.is_some())?;
        let data = Piece::Data(Bytes::copy_from_slice(ciphertext));
        for piece in [data, Piece::End(seal.cloned())] {
            // If the transfer has failed already, its error is the next thing read below.
            let _ = self.pieces.unbounded_send(piece);
        }
        let mut records = vec![self.live.header().clone()];
        while !matches!(records[records.len() - 1].body(), Body::End(_)) {
            records.push(self.live.next().await?);
        }
        Ok(AnyResult::from_records(records.into_iter().map(Ok))?)
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Prepared({})", self.mode.kind())
    }
}
