//! Requests for a message that is all there: in memory, or in a file.

use std::io::{Cursor, SeekFrom};
use std::ops::{Bound, RangeBounds};
use std::{fmt, path::Path, sync::Arc, time::Duration};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt};
use transcipher_common::{Extent, Plan};
use transcipher_proto::v1;

use super::Client;
use crate::input::{self, RECOGNISED_BYTES};
use crate::result::Sequence;
use crate::transfer::{self, Observer, PartialFile, Shares, Window};
use crate::{AnyResult, Error, GcmResult, KeyId, Mode, Progress, Seal, Transciphered};

/// A message's key and mode, with options. [`Client::request`] makes one.
///
/// ```no_run
/// # use transcipher_client::{Client, KeyId, Mode};
/// # async fn example(client: Client, key: KeyId, iv: [u8; 16], ciphertext: Vec<u8>)
/// # -> Result<(), Box<dyn std::error::Error>> {
/// let request = client
///     .request(key, Mode::ctr(iv))
///     .range(1000..1064)
///     .on_progress(|now| eprintln!("{} of {} blocks", now.blocks_done, now.blocks_total));
/// let estimate = request.estimate(ciphertext.len() as u64).await?;
/// eprintln!("this takes about {:?}", estimate.duration);
/// let result = request.send(&ciphertext).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Request {
    client: Client,
    key: KeyId,
    mode: Mode,
    extent: Extent,
    observer: Observer,
    resume: bool,
}

/// What a request would cost as one stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// Evaluations of the block cipher.
    pub blocks: u64,
    /// The size of the result as a file.
    pub result_bytes: u64,
    /// The expected time on that server when it is otherwise idle.
    pub duration: Duration,
}

impl Request {
    pub(super) fn new(client: Client, key: KeyId, mode: Mode) -> Self {
        Self {
            client,
            key,
            mode,
            extent: Extent::default(),
            observer: Arc::new(|_| {}),
            resume: true,
        }
    }

    /// Asks for these plaintext bytes alone. Only the blocks that they need are evaluated, except
    /// in OFB, which has to run from the message's start.
    pub fn range(mut self, range: impl RangeBounds<u64>) -> Self {
        self.extent.range_start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        self.extent.range_end = match range.end_bound() {
            Bound::Included(last) => Some(last.saturating_add(1)),
            Bound::Excluded(end) => Some(*end),
            Bound::Unbounded => None,
        };
        self
    }

    /// Calls `observer` whenever the server reports, which is about once a second.
    pub fn on_progress(mut self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.observer = Arc::new(observer);
        self
    }

    /// Whether [`send_to_file`](Self::send_to_file) goes on from an unfinished result, which is the
    /// default, or discards it.
    pub fn resume(mut self, resume: bool) -> Self {
        self.resume = resume;
        self
    }

    /// A dry run for `message_bytes` of ciphertext, not counting a GCM tag. The server checks the
    /// key, the mode and the lengths, and evaluates nothing.
    pub async fn estimate(&self, message_bytes: u64) -> Result<Estimate, Error> {
        let start = &transfer::start(self.key, &self.plan(message_bytes)?);
        let mut link = self.client.link().await?;
        let answer = link.call(|mut stub| async move {
            let start = Some(start.clone());
            stub.estimate(v1::EstimateRequest { start }).await
        });
        let answer = answer.await?;
        Ok(Estimate {
            blocks: answer.blocks,
            result_bytes: answer.result_bytes,
            duration: Duration::try_from_secs_f64(answer.seconds)
                .or(Err(Error::Protocol("its estimate is not a duration")))?,
        })
    }

    /// Transciphers a message in any mode but GCM. `ciphertext` is all of it, even with a range.
    pub async fn send(&self, ciphertext: &[u8]) -> Result<Transciphered, Error> {
        Ok(self.collect(ciphertext, None).await?.try_into()?)
    }

    /// Transciphers a GCM message, and checks its tag under FHE. `ciphertext` holds no tag.
    pub async fn send_gcm(&self, ciphertext: &[u8], seal: &Seal) -> Result<GcmResult, Error> {
        Ok(self.collect(ciphertext, Some(seal)).await?.try_into()?)
    }

    /// Transciphers a message into the file `out`, which [`AnyResult::read_from`] reads. Only the
    /// ciphertext that the range needs is read. GCM needs a `seal`, and other modes take none.
    ///
    /// The result grows in `out` with `.partial` added, and gets its name once it is complete. If
    /// that file is there from a run that was cut off, this one goes on from its last whole record.
    /// If it is of another key, mode, IV, range or ciphertext, that is [`Error::Resume`].
    pub async fn send_to_file(
        &self,
        ciphertext: impl AsyncRead + AsyncSeek + Unpin,
        seal: Option<&Seal>,
        out: impl AsRef<Path>,
    ) -> Result<(), Error> {
        let (plan, window) = self.load(ciphertext, seal).await?;
        let (mut file, done) =
            PartialFile::open(out.as_ref(), self.key, plan, window.clone(), self.resume).await?;
        let mut shares = self.start(plan, window, done).await?;
        while let Some(record) = shares.next().await? {
            file.append(&record).await?;
        }
        file.finish().await
    }

    async fn collect(&self, ciphertext: &[u8], seal: Option<&Seal>) -> Result<AnyResult, Error> {
        let (plan, window) = self.load(Cursor::new(ciphertext), seal).await?;
        let mut shares = self.start(plan, window, Sequence::default()).await?;
        let mut records = Vec::new();
        while let Some(record) = shares.next().await? {
            records.push(Ok(record));
        }
        Ok(AnyResult::from_records(records)?)
    }

    async fn start(
        &self,
        plan: Plan,
        window: Arc<Window>,
        done: Sequence,
    ) -> Result<Shares, Error> {
        let link = self.client.link().await?;
        let first = link.take_turn();
        let links = (0..self.client.parallel.get()).map(|lane| link.separate(first + lane));
        Shares::start(links, self.key, plan, window, done, self.observer.clone())
    }

    /// Checks the message, and reads what the range needs of it.
    async fn load(
        &self,
        mut ciphertext: impl AsyncRead + AsyncSeek + Unpin,
        seal: Option<&Seal>,
    ) -> Result<(Plan, Arc<Window>), Error> {
        self.mode.kind().check_seal(seal.is_some())?;
        let length = ciphertext
            .seek(SeekFrom::End(0))
            .await
            .map_err(Error::Read)?;
        let mut read = async |start: u64, end: u64| {
            let mut bytes = vec![0; (end - start) as usize];
            ciphertext.seek(SeekFrom::Start(start)).await?;
            ciphertext.read_exact(&mut bytes).await?;
            Ok(bytes)
        };
        let prefix = read(0, length.min(RECOGNISED_BYTES as u64)).await;
        input::check_ciphertext(&prefix.map_err(Error::Read)?)?;
        let plan = self.plan(length)?;
        let needed = plan.needed();
        let bytes = read(needed.start, needed.end).await.map_err(Error::Read)?;
        Ok((
            plan,
            Arc::new(Window::closed(needed.start, bytes, seal.cloned())),
        ))
    }

    fn plan(&self, message_bytes: u64) -> Result<Plan, Error> {
        let extent = Extent {
            message_bytes: Some(message_bytes),
            ..self.extent
        };
        Ok(Plan::new(self.mode, extent)?)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Request({}, {})", self.key, self.mode.kind())
    }
}
