//! Quotas, the memory budget, and sharing the threads.

use std::time::Duration;

use futures::future::select_all;
use tonic::Code::{DeadlineExceeded, InvalidArgument, OutOfRange, ResourceExhausted};
use tonic::Status;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use transcipher_common::{KeyId, Policy, Seal};
use transcipher_engine::Footprint;
use transcipher_proto::v1::{Mode, Start};
use transcipher_server::hooks::occupy;

use crate::fixtures::*;
use crate::peer::{Job, Peer, http_get};

/// What the server charges an open stream that holds a little data.
const STREAM: u64 = (2 << 20) + (64 << 10);

#[track_caller]
fn exhausted<T>(outcome: Result<T, Status>, limit: &str, worth_retrying: bool) {
    let status = refused(outcome, ResourceExhausted, &format!("--{limit} "));
    assert_eq!(status.metadata().get("transcipher-limit").unwrap(), limit);
    assert_eq!(
        status.metadata().contains_key("grpc-retry-pushback-ms"),
        worth_retrying
    );
}

/// Room for one stream that loads an evaluation key and evaluates one block at a time.
fn room_for_one_job() -> u64 {
    let Footprint {
        engine, key, block, ..
    } = Footprint::of(SET);
    STREAM + engine + (key + block).max(KEYS.evaluation.as_bytes().len() as u64 * 9 / 8)
}

async fn two_evaluation_keys_and_room_for_one() -> (Fixture, Peer, [KeyId; 2]) {
    let server = Fixture::with(|config| config.memory_budget = room_for_one_job()).await;
    let (peer, first) = server.ready().await;
    let other = Keys::generate();
    peer.upload(other.evaluation.as_bytes()).await.unwrap();
    let second = peer.register(&other.usual()).await.unwrap();
    (server, peer, [first, second])
}

/// Opens jobs that get no data, until the tenant's part of the memory is full.
async fn fill_share(peer: &Peer) -> Vec<Job> {
    let (key, mut held) = (peer.set_up().await, Vec::new());
    loop {
        match peer.open(ctr(key)).await.unwrap().accepted().await {
            Ok(job) => held.push(job),
            refusal => {
                exhausted(refusal, "max-tenant-memory", true);
                return held;
            }
        }
    }
}

/// Two tenants, whom only memory limits, and a token file that is read again at once.
async fn tenants_sharing(memory_budget: u64) -> (Fixture, [Peer; 2]) {
    Fixture::tenants(|config| {
        (config.memory_budget, config.max_streams) = (memory_budget, 1000);
        config.refresh_interval = Duration::from_millis(20);
    })
    .await
}

#[tokio::test]
async fn key_quotas_hold_for_each_tenant() {
    let (server, [alice, bob]) =
        Fixture::tenants(|config| (config.max_keys, config.max_evaluation_keys) = (2, 1)).await;
    let first = alice.set_up().await;
    let second = KEYS.usual();
    alice.register(&second).await.unwrap();
    exhausted(alice.register(&KEYS.usual()).await, "max-keys", false);
    exhausted(
        alice.upload(Keys::generate().evaluation.as_bytes()).await,
        "max-evaluation-keys",
        false,
    );
    assert_eq!(
        server.metric("limit_refusals_total{limit=\"max-keys\"}"),
        1.0
    );

    alice.register(&second).await.unwrap();
    alice.delete(first).await.unwrap();
    alice.set_up().await;
    bob.set_up().await;
}

#[tokio::test]
async fn the_stream_quota_holds_for_each_tenant() {
    let (server, [alice, bob]) = Fixture::tenants(|config| config.max_streams = 1).await;
    let key = alice.set_up().await;
    let open = alice.open(ctr(key)).await.unwrap();
    server.metric_reaches("open_streams", 1).await;
    exhausted(alice.check(key).await, "max-streams", true);
    exhausted(alice.upload(&[]).await, "max-streams", true);
    bob.check(bob.set_up().await).await.unwrap();
    open.finish().await.unwrap();
    // A stream is given back before its last message, so the next one always fits.
    for _ in 0..20 {
        alice.transcipher(ctr(key), &[]).await.unwrap();
    }
}

#[tokio::test]
async fn a_stalled_call_holds_its_tenants_quota_until_it_is_ended() {
    let (_server, [alice, bob]) = Fixture::tenants(|config| config.max_calls = 1).await;
    let key = alice.set_up().await;
    let calls = [(); 2].map(|()| Box::pin(alice.stalled_info()));
    let (second, _, mut first) = select_all(calls).await;
    exhausted(second, "max-calls", true);
    bob.info().await.unwrap();
    alice.check(key).await.unwrap();
    refused(first.remove(0).await, DeadlineExceeded, "within 20s");
    alice.info().await.unwrap();
}

#[tokio::test]
async fn a_stream_is_charged_before_its_first_message() {
    let server = Fixture::with(|config| config.memory_budget = STREAM).await;
    let peer = server.peer();
    let silent = peer.stream().await.unwrap();
    server
        .metric_reaches("memory_bytes{use=\"buffers\"}", 2 << 20)
        .await;
    let mut second = peer.stream().await.unwrap();
    exhausted(second.read_all().await, "memory-budget", true);
    drop(silent);
    server.settles().await;
}

#[tokio::test]
async fn the_longest_aad_fits_in_a_message() {
    let server = Fixture::new().await;
    let (peer, _) = server.ready().await;
    let key = peer.register(&KEYS.enrol(&AES_KEY, Policy::gcm())).await;
    let start = Start {
        mode: Mode::Gcm.into(),
        iv: vec![0; 12].into(),
        ..ctr(key.unwrap())
    };
    // A bad tag saves the work, and its refusal shows that the message was read.
    let job = peer.open(start).await.unwrap();
    let aad = vec![0; Seal::MAX_AAD_BYTES as usize];
    refused(job.seal(&aad, &[0; 17]).await, InvalidArgument, "not 17");
}

#[tokio::test]
async fn the_block_quota_counts_what_is_announced_or_waiting() {
    let server = Fixture::with(|config| config.max_queued_blocks = 3).await;
    let (peer, key) = server.ready().await;
    exhausted(
        peer.transcipher(sized(ctr(key), 49), &[]).await,
        "max-queued-blocks",
        false,
    );
    exhausted(
        peer.estimate(sized(ctr(key), 49)).await,
        "max-queued-blocks",
        false,
    );
    exhausted(
        peer.transcipher(ctr(key), &ciphertext(49)).await,
        "max-queued-blocks",
        false,
    );
    let run_up = Start {
        mode: Mode::Ofb.into(),
        range_start: 64,
        data_offset: 64,
        ..ctr(key)
    };
    exhausted(
        peer.transcipher(run_up, &[0]).await,
        "max-queued-blocks",
        false,
    );
    let announced = peer.open(sized(ctr(key), 48)).await.unwrap();
    server.metric_reaches("queued_blocks", 3).await;
    exhausted(peer.check(key).await, "max-queued-blocks", true);
    drop(announced);
    server.settles().await;

    // A sender that waits for its results can go on for ever.
    let (mut job, data) = (peer.open(ctr(key)).await.unwrap(), ciphertext(96));
    for (index, block) in data.chunks(16).enumerate() {
        job.data(block);
        job.read_plaintext(16 * (index + 1)).await.unwrap();
    }
    assert_eq!(job.finish().await.unwrap().plaintext, plaintext(96));
}

#[tokio::test]
async fn keys_beyond_the_budget_are_evicted_and_load_again() {
    let (server, peer, [first, second]) = two_evaluation_keys_and_room_for_one().await;
    for key in [first, second, first] {
        peer.check(key).await.unwrap();
    }
    assert_eq!(
        server.metric("cache_evictions_total{cache=\"evaluation_keys\"}"),
        2.0
    );
    assert_eq!(
        server.metric("memory_bytes{use=\"evaluation_keys\"}"),
        Footprint::of(SET).engine as f64
    );
}

#[tokio::test]
async fn a_key_in_use_is_not_evicted() {
    let (_server, peer, [first, second]) = two_evaluation_keys_and_room_for_one().await;
    let (mut job, data) = (peer.open(ctr(first)).await.unwrap(), ciphertext(32));
    job.data(&data[..16]);
    job.read_plaintext(16).await.unwrap();
    exhausted(peer.check(second).await, "memory-budget", true);
    job.data(&data[16..]);
    assert_eq!(job.finish().await.unwrap().plaintext, plaintext(32));
    peer.check(second).await.unwrap();
}

#[tokio::test]
async fn nothing_is_evicted_for_a_request_that_would_still_not_fit() {
    let engine = Footprint::of(SET).engine;
    let budget = room_for_one_job() + engine + STREAM;
    let server = Fixture::with(|config| config.memory_budget = budget).await;
    let (peer, key) = server.ready().await;
    let other = Keys::generate();
    peer.upload(other.evaluation.as_bytes()).await.unwrap();
    let idle = peer.register(&other.usual()).await.unwrap();
    // The first estimate loads its evaluation key, which is smaller than a job's work.
    peer.estimate(sized(ctr(idle), 16)).await.unwrap();
    let _running = peer.open(ctr(key)).await.unwrap().accepted().await.unwrap();
    exhausted(peer.check(key).await, "memory-budget", true);
    assert_eq!(
        server.metric("memory_bytes{use=\"evaluation_keys\"}"),
        2.0 * engine as f64
    );
}

#[tokio::test]
async fn keystream_evicts_no_key() {
    let footprint = Footprint::of(SET);
    let budget = room_for_one_job() + footprint.key + 2 * footprint.prepared_block;
    let server = Fixture::with(|config| config.memory_budget = budget).await;
    let (peer, idle) = server.ready().await;
    peer.check(idle).await.unwrap();
    server.settles().await;
    let start = Start {
        prepare_bytes: 64,
        ..ctr(peer.register(&KEYS.usual()).await.unwrap())
    };
    let mut job = peer.open(start).await.unwrap();
    let progress = job.progress(|progress| !progress.preparing).await;
    assert_eq!(progress.prepared_bytes, 32);
    assert_eq!(server.metric("cache_evictions_total{cache=\"keys\"}"), 0.0);
}

#[tokio::test]
async fn a_job_that_can_never_fit_is_not_told_to_try_again() {
    let roomy = Fixture::new().await;
    let (_, key) = roomy.ready().await;
    let tight = Fixture::with(|config| {
        config.store = roomy.store();
        config.memory_budget = STREAM + Footprint::of(SET).engine;
    })
    .await;
    exhausted(tight.peer().check(key).await, "memory-budget", false);
}

#[tokio::test]
async fn calls_outside_the_budget_take_only_small_requests() {
    let server = Fixture::new().await;
    let peer = server.peer();
    refused(peer.get("0".repeat(256 << 10)).await, OutOfRange, "256 KiB");
    let service = "x".repeat(4 << 10);
    let mut health = HealthClient::new(peer.channel.clone());
    let answer = health.check(HealthCheckRequest { service }).await;
    refused(answer, OutOfRange, "4096");
    assert!(peer.is_serving().await);
}

#[tokio::test]
async fn one_tenant_cannot_take_all_the_memory() {
    let (_server, [alice, bob]) = tenants_sharing(4 << 30).await;
    let _idle = fill_share(&alice).await;
    bob.check(bob.set_up().await).await.unwrap();
}

#[tokio::test]
async fn two_tenants_cannot_take_all_the_memory_from_a_third() {
    let (server, [alice, bob]) = tenants_sharing(4 << 30).await;
    // A tenant that has called before the third came gets the smaller share too.
    alice.info().await.unwrap();
    let carol = server.add_tenant("carol").await;
    let idle = [fill_share(&alice).await, fill_share(&bob).await];
    assert_eq!(fill_share(&carol).await.len(), idle[0].len());
}

#[tokio::test]
async fn a_share_among_many_tenants_still_holds_a_job() {
    let (server, [alice, _]) = tenants_sharing(2 * room_for_one_job()).await;
    for name in ["carol", "dave"] {
        server.add_tenant(name).await;
    }
    alice.check(alice.set_up().await).await.unwrap();
}

#[tokio::test]
async fn a_short_job_passes_long_ones_and_probes_answer_meanwhile() {
    let (server, [alice, bob]) = Fixture::tenants(|_| {}).await;
    let (key, bobs_key) = (alice.set_up().await, bob.set_up().await);
    let long = [alice.endless(key).await, alice.endless(key).await];
    bob.check(bobs_key).await.unwrap();
    alice.check(key).await.unwrap();
    assert!(bob.is_serving().await);
    assert!(
        http_get(server.metrics_address(), "/metrics")
            .await
            .contains("transcipher_open_streams 2")
    );
    drop(long);
    server.settles().await;
}

#[tokio::test]
async fn a_queued_job_gets_progress_messages() {
    let server = Fixture::new().await;
    let (peer, key) = server.ready().await;
    // First it waits to load its keys, and the second time for its first round.
    for _ in 0..2 {
        let busy = occupy(&server).await;
        let mut job = peer.open(sized(ctr(key), 16)).await.unwrap();
        job.data(&ciphertext(16));
        for _ in 0..3 {
            let progress = job.progress(|progress| progress.queued).await;
            assert_eq!((progress.blocks_done, progress.blocks_total), (0, Some(1)));
        }
        server.metric_reaches("queue_depth", 1).await;
        drop(busy);
        assert_eq!(job.finish().await.unwrap().plaintext, plaintext(16));
    }
}
