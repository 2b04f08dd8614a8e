//! Splits a whole message into ranges, runs them side by side, and joins them in order.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;
use transcipher_common::internals::BLOCK;
use transcipher_common::{Body, Plan, Record};
use transcipher_proto::v1;

use super::{Outlet, Transfer, Window, end_record, live::receive, narrow};
use crate::client::link::Link;
use crate::result::Sequence;
use crate::{Error, KeyId, ModeKind};

/// The longest share. It bounds what waits in memory for an earlier share, and what an
/// interruption can lose. Starting one costs about a tenth of a block.
const SHARE_BLOCKS: u64 = 1024;

type Records = mpsc::Receiver<Result<Record, Error>>;
pub(crate) type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

/// Where a request stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Evaluations of the block cipher that this run has finished.
    pub blocks_done: u64,
    /// Evaluations that this run needs in all.
    pub blocks_total: u64,
    /// Plaintext that an earlier run had finished, in bytes.
    pub resumed_bytes: u64,
    /// Whether the server is keeping the request waiting.
    pub queued: bool,
}

/// The records of one result, as they come in. The work stops when this is dropped.
pub(crate) struct Shares {
    plan: Plan,
    joined: Sequence,
    current: Option<Records>,
    order: mpsc::Receiver<Records>,
    ended: bool,
    _lanes: JoinSet<()>,
}

/// The shares that no lane has taken yet.
struct Queue {
    plans: std::vec::IntoIter<Plan>,
    /// Its bound keeps the lanes from running far ahead of the oldest share.
    order: mpsc::Sender<Records>,
}

/// Adds up the shares' progress.
struct Tally {
    initial: Progress,
    done: Arc<AtomicU64>,
    observer: Observer,
}

impl Shares {
    /// Starts on what `done` lacks of `plan`, with a lane for each link.
    pub fn start(
        links: impl ExactSizeIterator<Item = Link>,
        key: KeyId,
        plan: Plan,
        window: Arc<Window>,
        done: Sequence,
        observer: Observer,
    ) -> Result<Self, Error> {
        let covered = plan.covered();
        let left = done.position().unwrap_or(covered.start)..covered.end;
        let ranges = match left.is_empty() {
            true if done.begun().is_some() => Vec::new(),
            // An empty result still has a header, and perhaps a verdict.
            true => vec![left.clone()],
            false => split(left.clone(), plan.mode().kind(), links.len() as u64),
        };
        let plans = ranges
            .iter()
            .map(|range| narrow(&plan, range.start, Some(range.end)));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;
        let initial = Progress {
            blocks_total: plans.iter().filter_map(Plan::blocks).sum(),
            resumed_bytes: left.start - covered.start,
            ..Progress::default()
        };
        observer(initial);
        let tally = Arc::new(Tally {
            initial,
            done: Arc::default(),
            observer,
        });

        let links: Vec<Link> = links.take(plans.len()).collect();
        let (sender, order) = mpsc::channel(2 * links.len().max(1));
        let queue = Arc::new(Mutex::new(Queue {
            plans: plans.into_iter(),
            order: sender,
        }));
        let mut lanes = JoinSet::new();
        for link in links {
            lanes.spawn(lane(
                link,
                key,
                window.clone(),
                queue.clone(),
                tally.clone(),
            ));
        }
        Ok(Self {
            plan,
            joined: done,
            current: None,
            order,
            ended: false,
            _lanes: lanes,
        })
    }

    /// The next record that was not among those done before, up to and including the end.
    pub async fn next(&mut self) -> Result<Option<Record>, Error> {
        while !self.ended {
            if self.current.is_none() {
                self.current = self.order.recv().await;
            }
            let Some(share) = &mut self.current else {
                let end = end_record(&self.joined, &self.plan);
                let end = end.ok_or(Error::Protocol("it has no header"))?;
                self.joined.admit(&end)?;
                self.ended = true;
                return Ok(Some(end));
            };
            let record = receive(share).await?;
            if matches!(record.body(), Body::End(_)) {
                self.current = None;
            } else if self.joined.join(&record)? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

/// Takes one share after another, so that a fast replica gets more of them.
async fn lane(
    mut link: Link,
    key: KeyId,
    window: Arc<Window>,
    queue: Arc<Mutex<Queue>>,
    tally: Arc<Tally>,
) {
    while let Some((plan, outlet)) = take(&queue).await {
        let (blocks, done) = (plan.blocks().unwrap_or(0), Arc::new(AtomicU64::new(0)));
        let (reports, reported) = (tally.clone(), done.clone());
        let report = move |call: &Plan, progress: &v1::Progress| {
            let left = call
                .blocks()
                .unwrap_or(0)
                .saturating_sub(progress.blocks_done);
            reports.raise(&reported, blocks.saturating_sub(left), progress.queued);
        };
        let mut transfer = Transfer::new(key, plan, window.share(plan.needed()), report);
        transfer.request_blocks = tally.done.clone();
        let Some(end) = transfer.run(&mut link, &outlet).await else {
            return;
        };
        // Before the end, so that the last report is not lost to the reader's leaving.
        tally.raise(&done, blocks, false);
        let _ = outlet.send(Ok(end)).await;
    }
}

async fn take(queue: &Mutex<Queue>) -> Option<(Plan, Outlet)> {
    let mut queue = queue.lock().await;
    let plan = queue.plans.next()?;
    // Room for the whole share, so that it need not wait for the ones before it.
    let parts = (plan.covered().end - plan.covered().start).div_ceil(BLOCK);
    let (outlet, records) = mpsc::channel(parts as usize + 4);
    queue.order.send(records).await.ok()?;
    Some((plan, outlet))
}

impl Tally {
    /// Raises one share's count to `blocks`. A retry may report less, and the total never falls.
    fn raise(&self, share: &AtomicU64, blocks: u64, queued: bool) {
        let gain = blocks.saturating_sub(share.fetch_max(blocks, Relaxed));
        let blocks_done = self.done.fetch_add(gain, Relaxed) + gain;
        (self.observer)(Progress {
            blocks_done,
            queued,
            ..self.initial
        });
    }
}

/// Cuts a range that is not empty at block boundaries, into equal shares for `lanes`.
fn split(range: Range<u64>, mode: ModeKind, lanes: u64) -> Vec<Range<u64>> {
    let first = range.start / BLOCK;
    let blocks = range.end.div_ceil(BLOCK) - first;
    let shares = match mode {
        // Each share would run the cipher from the message's first block.
        ModeKind::Ofb => 1,
        // Each share checks the tag again.
        ModeKind::Gcm => lanes,
        _ => blocks.div_ceil(SHARE_BLOCKS).next_multiple_of(lanes),
    };
    let shares = shares.min(blocks);
    let cut = |share: u64| {
        let block = first + share * (blocks / shares) + share.min(blocks % shares);
        (block * BLOCK).clamp(range.start, range.end)
    };
    (0..shares)
        .map(|share| cut(share)..cut(share + 1))
        .collect()
}
