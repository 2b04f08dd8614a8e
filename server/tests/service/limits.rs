//! Quotas, and sharing the threads.

use futures::future::select_all;
use tonic::Code::{DeadlineExceeded, InvalidArgument, OutOfRange};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use transcipher_common::{Policy, Seal};
use transcipher_proto::v1::{Mode, Start};
use transcipher_server::hooks::occupy;

use crate::fixtures::*;
use crate::peer::http_get;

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
