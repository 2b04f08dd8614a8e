//! One message on its way through a mode: data comes in any pieces, and packed blocks come out.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;
use transcipher_common::internals::BLOCK;
use transcipher_common::{BLOCK_BYTES, Digest, ModeKind, Plan, RequestError, Seal};

use super::gcm::Gate;
use super::window::Window;
use super::{Inputs, Key};
use crate::bits::{self, Block};
use crate::circuit::Output;
use crate::host::{Cancelled, Clock, EngineError, Host, slice};

/// What a step of a [`Stream`] did.
pub enum Event<P> {
    Verdict {
        source: Digest,
        packed: P,
    },
    Part {
        range: Range<u64>,
        source: Digest,
        blocks: Vec<P>,
    },
    Worked,
    NeedData,
    /// Every part has come out.
    Complete,
}

pub struct Stream<O: Output> {
    output: Arc<O>,
    key: Arc<Key<O::Bit>>,
    host: Arc<dyn Host>,
    /// Blocks to evaluate side by side.
    width: u64,
    pub plan: Plan,
    data: Window,
    closed: bool,
    inputs: Inputs<O::Bit>,
    /// The cipher's outputs from the block that holds `packed_to` onwards.
    ready: VecDeque<Ready<O>>,
    /// Packed blocks that hold the plaintext from `sent_to` to `packed_to`.
    packed: VecDeque<O::Packed>,
    sent_to: u64,
    packed_to: u64,
    pub blocks_done: u64,
    seal: Option<Seal>,
    tag_mask: Option<(Block<O::Bit>, Duration)>,
    verdict: Option<Verdict<O::Bit>>,
}

/// GCM's verdict, and the digest of the message that it is about.
type Verdict<B> = (Box<dyn Gate<B>>, Digest);

/// A block's cipher output, from its first byte that is still wanted.
struct Ready<O: Output> {
    bytes: Bytes<O>,
    /// The time that it has taken so far; none once that has been reported.
    elapsed: Option<Duration>,
}

enum Bytes<O: Output> {
    Finished(Vec<O::Finished>),
    /// In GCM, where the verdict comes between the data and the last rotation.
    Ungated(Block<O::Bit>),
}

impl<O: Output> Stream<O> {
    pub fn new(
        output: Arc<O>,
        key: Arc<Key<O::Bit>>,
        plan: Plan,
        host: Arc<dyn Host>,
        width: usize,
    ) -> Result<Self, RequestError> {
        key.policy.check_mode(plan.mode().kind())?;
        let start = plan.covered().start;
        Ok(Self {
            inputs: Inputs::new(key.clone(), plan.mode()),
            data: Window::new(&plan),
            // OFB is a chain, so waiting for several blocks would only delay the first.
            width: if plan.mode().kind() == ModeKind::Ofb {
                1
            } else {
                width.max(1) as u64
            },
            output,
            key,
            host,
            plan,
            closed: false,
            ready: VecDeque::new(),
            packed: VecDeque::new(),
            sent_to: start,
            packed_to: start,
            blocks_done: 0,
            seal: None,
            tag_mask: None,
            verdict: None,
        })
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), EngineError> {
        self.check_open()?;
        self.plan
            .check_data(self.data.end().saturating_add(bytes.len() as u64))?;
        self.data.push(bytes);
        Ok(())
    }

    /// Data that has arrived and is not packed yet. GCM holds all of it until its verdict.
    pub fn buffered(&self) -> usize {
        let verifying = self.kind() == ModeKind::Gcm && self.verdict.is_none();
        self.data
            .held_from(if verifying { 0 } else { self.packed_to })
    }

    pub fn close(&mut self, seal: Option<Seal>) -> Result<(), EngineError> {
        self.check_open()?;
        self.kind().check_seal(seal.is_some())?;
        if let Some(seal) = &seal {
            self.key.policy.check_seal(seal)?;
        }
        self.plan = self.plan.closed(self.data.end())?;
        (self.seal, self.closed) = (seal, true);
        Ok(())
    }

    /// Evaluates one more group ahead of the data if fewer than `blocks` are ready, and says how many are.
    pub fn prepare(&mut self, blocks: u64) -> Result<u64, Cancelled> {
        let covered = self.plan.covered();
        if blocks > 0 && self.kind().check_prepare().is_ok() {
            if self.kind() == ModeKind::Gcm && self.tag_mask.is_none() && self.verdict.is_none() {
                self.tag_mask = Some(self.evaluate_tag_mask()?);
            }
            let first = self.packed_to / BLOCK;
            let end = first
                .saturating_add(blocks)
                .min(covered.end.div_ceil(BLOCK));
            let next = first + self.ready.len() as u64;
            if next < end && self.packed_to < covered.end {
                while self.skip_one(next)? {}
                self.evaluate(next..end.min(next + self.width))?;
            }
        }
        Ok(self.ready.len() as u64)
    }

    /// Does the next piece of work that the data allows: at most one group of blocks.
    pub fn step(&mut self) -> Result<Event<O::Packed>, Cancelled> {
        if self.kind() == ModeKind::Gcm && self.verdict.is_none() {
            return if self.closed {
                self.verify()
            } else {
                Ok(Event::NeedData)
            };
        }
        let mut available = self.data.end().min(self.plan.covered().end);
        if self.kind().is_block_aligned() {
            available -= available % BLOCK;
        }
        let part_end = self.plan.part_end(self.sent_to);
        let starved = available <= self.packed_to;
        // A part holds a block once, so where the data paused inside one, its start goes out first.
        let paused = starved || !self.packed_to.is_multiple_of(BLOCK);
        if self.sent_to < self.packed_to && (paused || part_end <= self.packed_to) {
            return Ok(self.take_part(part_end.min(self.packed_to)));
        }
        if starved {
            return Ok(if self.closed {
                Event::Complete
            } else {
                Event::NeedData
            });
        }
        let first = self.packed_to / BLOCK;
        if self.ready.is_empty() {
            if self.skip_one(first)? {
                return Ok(Event::Worked);
            }
            self.evaluate(first..available.div_ceil(BLOCK).min(first + self.width))?;
        }
        self.pack(available.min((first + self.width.min(self.ready.len() as u64)) * BLOCK))?;
        Ok(Event::Worked)
    }

    fn verify(&mut self) -> Result<Event<O::Packed>, Cancelled> {
        let (tag_mask, elapsed) = match self.tag_mask.take() {
            Some(prepared) => prepared,
            None => self.evaluate_tag_mask()?,
        };
        let clock = Clock::new(&*self.host);
        let seal = self.seal.as_ref().expect("closing required a seal");
        let ciphertext = self.data.get(self.plan.needed());
        let gate = self.key.verify(ciphertext, seal, tag_mask, &clock)?;
        let output = &self.output;
        let packed = slice(&clock, || output.pack_boolean(&gate.verdict()))?;
        let source = Plan::source_digest(ciphertext, Some(seal));
        self.verdict = Some((gate, source));
        self.report(elapsed + clock.elapsed());
        Ok(Event::Verdict { source, packed })
    }

    fn evaluate_tag_mask(&mut self) -> Result<(Block<O::Bit>, Duration), Cancelled> {
        self.inputs.warm(&*self.host)?;
        let clock = Clock::new(&*self.host);
        Ok((self.inputs.tag_mask(&clock)?, clock.elapsed()))
    }

    /// Evaluates and drops one block, if OFB has yet to reach `block`.
    fn skip_one(&mut self, block: u64) -> Result<bool, Cancelled> {
        let Some(next) = self.inputs.position().filter(|next| *next < block) else {
            return Ok(false);
        };
        self.inputs.warm(&*self.host)?;
        let clock = Clock::new(&*self.host);
        self.inputs
            .evaluate(next..next + 1, |block| self.data.block(block), &clock)?;
        self.report(clock.elapsed());
        Ok(true)
    }

    /// Runs the cipher on the blocks after those that are ready.
    fn evaluate(&mut self, blocks: Range<u64>) -> Result<(), Cancelled> {
        self.inputs.warm(&*self.host)?;
        let clock = Clock::new(&*self.host);
        let mut outputs =
            self.inputs
                .evaluate(blocks.clone(), |block| self.data.block(block), &clock)?;
        let covered = self.plan.covered();
        for (block, output) in blocks.zip(&mut outputs) {
            output.truncate((covered.end - block * BLOCK).min(BLOCK) as usize);
            output.drain(..covered.start.saturating_sub(block * BLOCK) as usize);
        }
        let (output, gated) = (&self.output, self.kind() == ModeKind::Gcm);
        let finish = |block: Block<_>| {
            if gated {
                Bytes::Ungated(block)
            } else {
                Bytes::Finished(output.finish(&block))
            }
        };
        let outputs: Vec<_> = slice(&clock, || outputs.into_par_iter().map(finish).collect())?;
        let elapsed = Some(clock.elapsed());
        self.ready
            .extend(outputs.into_iter().map(|bytes| Ready { bytes, elapsed }));
        Ok(())
    }

    /// Adds the public side of the mode to ready blocks, and packs the plaintext up to `end`.
    fn pack(&mut self, end: u64) -> Result<(), Cancelled> {
        let blocks = self.packed_to / BLOCK..end.div_ceil(BLOCK);
        let pieces =
            blocks.map(|block| (block * BLOCK).max(self.packed_to)..end.min((block + 1) * BLOCK));
        let pieces: Vec<_> = pieces
            .map(|range| ((range.start % BLOCK) as usize, self.public(range)))
            .collect();
        let (output, gate) = (&self.output, self.verdict.as_ref().map(|(gate, _)| gate));
        let pack =
            |(ready, (first, public)): (&mut Ready<O>, &(usize, Vec<u8>))| match &mut ready.bytes {
                Bytes::Finished(bytes) => output.pack(
                    *first,
                    &bytes.drain(..public.len()).collect::<Vec<_>>(),
                    public,
                ),
                Bytes::Ungated(bytes) => {
                    bytes.truncate(public.len());
                    bytes
                        .iter_mut()
                        .zip(public)
                        .for_each(|(byte, public)| bits::mask(byte, *public));
                    let passed = gate.expect("the verdict comes first").pass(bytes);
                    output.pack(*first, &output.finish(&passed), &[0; BLOCK_BYTES])
                }
            };
        let clock = Clock::new(&*self.host);
        let ready = &mut self.ready;
        let packed: Vec<_> = slice(&clock, || {
            ready.par_iter_mut().zip(&pieces).map(pack).collect()
        })?;
        let packing = clock.elapsed();
        for block in 0..packed.len() {
            if let Some(elapsed) = self.ready[block].elapsed.take() {
                self.report(elapsed + packing);
            }
        }
        self.ready
            .drain(..(end / BLOCK - self.packed_to / BLOCK) as usize);
        self.packed.extend(packed);
        self.packed_to = end;
        Ok(())
    }

    /// What is XORed with the cipher's output to give this plaintext, which lies in one block.
    fn public(&self, range: Range<u64>) -> Vec<u8> {
        match (self.kind(), range.start.checked_sub(BLOCK)) {
            (ModeKind::Ecb, _) => vec![0; BLOCK_BYTES],
            (ModeKind::Cbc, None) => self.inputs.iv().to_vec(),
            (ModeKind::Cbc, Some(previous)) => self.data.get(previous..range.start).to_vec(),
            _ => self.data.get(range).to_vec(),
        }
    }

    fn take_part(&mut self, end: u64) -> Event<O::Packed> {
        let range = self.sent_to..end;
        let blocks = self
            .packed
            .drain(..(end.div_ceil(BLOCK) - range.start / BLOCK) as usize)
            .collect();
        let source = match &self.verdict {
            Some((_, message)) => *message,
            None => Plan::source_digest(self.data.get(self.plan.needed_for(range.clone())), None),
        };
        self.sent_to = end;
        self.data
            .forget_before((end / BLOCK).saturating_sub(1) * BLOCK);
        Event::Part {
            range,
            source,
            blocks,
        }
    }

    fn report(&mut self, elapsed: Duration) {
        self.blocks_done += 1;
        self.host.block_done(elapsed);
    }

    fn check_open(&self) -> Result<(), EngineError> {
        if self.closed {
            Err(EngineError::Finished("it was closed"))
        } else {
            Ok(())
        }
    }

    fn kind(&self) -> ModeKind {
        self.plan.mode().kind()
    }
}
